#pragma once

#include "iceberg/io/manifest.h"
#include "iceberg/spec/name_mapping.h"

namespace lakepipe::iceberg {

// A live data file, and the delete files that apply to it.
struct ScanFile : DataFile {
  std::vector<std::shared_ptr<const DataFile>> deletes;
  size_t manifest = 0;        // Its index in the list.
  std::string partition_key;  // Equal for the files of one partition of one spec.
  // From the version of the table that lists the file, which may be newer than its reader's.
  std::shared_ptr<const NameMapping> names;
  std::shared_ptr<const PartitionSpec> spec;
};

// Oldest first, and without metrics.
std::vector<ScanFile> PlanScan(const Table& table, const std::vector<Manifest>& manifests);
inline std::vector<ScanFile> PlanScan(const Table& table) { return PlanScan(table, CurrentManifests(table)); }

}  // namespace lakepipe::iceberg

#pragma once

#include "iceberg/io/manifest.h"
#include "iceberg/io/positions.h"
#include "iceberg/read/predicate.h"
#include "iceberg/spec/name_mapping.h"

namespace lakepipe::iceberg {

// A live data file, and the delete files that apply to it.
struct ScanFile : DataFile {
  std::vector<std::shared_ptr<const DataFile>> deletes;
  std::string partition_key;  // Equal for the files of one partition of one spec.
  // From the version of the table that lists the file, which may be newer than its reader's.
  std::shared_ptr<const NameMapping> names;
  std::shared_ptr<const PartitionSpec> spec;
  bool matches_whole = false;                     // Every row passes the filter.
  std::shared_ptr<const Positions> also_deleted;  // By a change that is not committed yet.

  bool has_equality_deletes() const;
  bool HasSameDeletes(const ScanFile& other) const;
};

struct Scan {
  std::vector<ScanFile> files;                           // Oldest first, and without metrics.
  std::vector<std::shared_ptr<const DataFile>> deletes;  // All that are live.
  // Of data.
  int64_t manifests_kept = 0;
  int64_t manifests_skipped = 0;
  int64_t files_skipped = 0;
};

// Finds the files that can hold rows which pass a filter. It keeps the manifests of its last plan, so a later
// snapshot of the same table and schema costs little. Not thread-safe.
class ScanPlanner {
 public:
  explicit ScanPlanner(Predicate filter = {}) : filter_(std::move(filter)) {}

  Scan Plan(const Table& table, const std::vector<Manifest>& manifests);
  Scan Plan(const Table& table) { return Plan(table, CurrentManifests(table)); }

 private:
  const std::vector<ScanFile>& Entries(const Table& table, const Manifest& manifest,
                                       const std::shared_ptr<const PartitionSpec>& spec);

  Predicate filter_;
  std::map<std::string, std::vector<ScanFile>> by_manifest_;
};

inline std::vector<ScanFile> PlanScan(const Table& table) { return ScanPlanner().Plan(table).files; }

// The one data file that position deletes are about, if that is known.
std::optional<std::string> SoleTarget(const DataFile& deletes);
// Equal for the files of one partition of one spec.
std::string PartitionKey(const Partitioner& partitioner, const DataFile& file);

// Whether they are the same files, with the same deletes.
bool AreSameRows(const std::vector<ScanFile>& before, const std::vector<ScanFile>& after);

}  // namespace lakepipe::iceberg

#include "iceberg/read/scan.h"

#include <ranges>

#include "base/cancellation.h"

namespace lakepipe::iceberg {
namespace {

using Deletes = std::vector<std::shared_ptr<const DataFile>>;

constexpr int kDeletedPathId = 2147483546;

// The one data file that a file of position deletes is about, if that is known.
std::optional<std::string> SoleTarget(const DataFile& deletes) {
  if (deletes.referenced_data_file || !deletes.columns.contains(kDeletedPathId))
    return deletes.referenced_data_file;
  const ColumnMetrics& paths = deletes.columns.at(kDeletedPathId);
  return paths.lower_bound == paths.upper_bound ? paths.lower_bound : std::nullopt;
}

}  // namespace

std::vector<ScanFile> PlanScan(const Table& table, const std::vector<Manifest>& manifests) {
  std::vector<ScanFile> files;
  std::map<std::string, Deletes> by_partition;
  std::map<std::string, Deletes> by_path;
  Deletes everywhere;
  const auto names = NameMappingOf(*table.metadata);
  for (size_t index = manifests.size(); index-- > 0;) {
    Cancellation::Check();
    const Manifest& manifest = manifests[index];
    if (manifest.live_files == 0) continue;
    const Partitioner partitioner = table.metadata->PartitionerOf(manifest.spec_id);
    const auto spec = std::make_shared<const PartitionSpec>(table.metadata->SpecWithId(manifest.spec_id));
    for (DataFile& file : ReadManifest(table, manifest, manifest.has_deletes)) {
      if (file.status == DataFile::kDeleted) continue;
      std::string key = fmt::format("{}:", manifest.spec_id);
      partitioner.AppendKey(file.partition, key);
      if (file.content == DataFile::kData) {
        files.push_back({std::move(file), {}, index, std::move(key), names, spec});
        continue;
      }
      const bool by_values = file.content == DataFile::kEqualityDeletes;
      const auto target = by_values ? std::nullopt : SoleTarget(file);
      Deletes& list = target                                ? by_path[*target]
                      : by_values && file.partition.empty() ? everywhere
                                                            : by_partition[key];
      list.push_back(std::make_shared<const DataFile>(std::move(file)));
    }
  }
  for (ScanFile& file : files) {
    if (by_path.empty() && by_partition.empty() && everywhere.empty()) break;
    for (const Deletes* list : {&by_path[file.path], &by_partition[file.partition_key], &everywhere}) {
      for (const auto& deletes : *list) {
        // Equality deletes spare the rows of their own commit.
        const bool applies = deletes->content == DataFile::kEqualityDeletes
                                 ? *file.sequence_number < *deletes->sequence_number
                                 : *file.sequence_number <= *deletes->sequence_number;
        if (applies) file.deletes.push_back(deletes);
      }
    }
  }
  std::ranges::stable_sort(files, {}, &ScanFile::sequence_number);
  return files;
}

}  // namespace lakepipe::iceberg

#include "iceberg/read/scan.h"

#include <algorithm>
#include <ranges>

#include "base/cancellation.h"
#include "iceberg/read/pruning.h"
#include "iceberg/spec/metadata_columns.h"

namespace lakepipe::iceberg {
namespace {

// Delete files, by what they may apply to.
class DeleteIndex {
 public:
  void Add(const std::shared_ptr<const DataFile>& deletes, const std::string& partition_key) {
    if (const auto target = SoleTarget(*deletes)) return by_path_[*target].push_back(deletes);
    const bool is_global = deletes->content == DataFile::kEqualityDeletes && deletes->partition.empty();
    (is_global ? everywhere_ : by_partition_[partition_key]).push_back(deletes);
  }

  void AttachTo(ScanFile& file) {
    for (const Deletes* list : {&by_path_[file.path], &by_partition_[file.partition_key], &everywhere_}) {
      for (const auto& deletes : *list) {
        // Equality deletes spare the rows of their own commit.
        const bool applies = deletes->content == DataFile::kEqualityDeletes
                                 ? *file.sequence_number < *deletes->sequence_number
                                 : *file.sequence_number <= *deletes->sequence_number;
        if (applies) file.deletes.push_back(deletes);
      }
    }
    // A vector has all of its file's deleted positions.
    if (std::ranges::none_of(file.deletes, &DataFile::is_vector)) return;
    std::erase_if(file.deletes, [](const auto& deletes) {
      return deletes->content == DataFile::kPositionDeletes && !deletes->is_vector();
    });
  }

 private:
  using Deletes = std::vector<std::shared_ptr<const DataFile>>;

  std::map<std::string, Deletes> by_partition_;
  std::map<std::string, Deletes> by_path_;
  Deletes everywhere_;
};

}  // namespace

bool ScanFile::has_equality_deletes() const {
  return std::ranges::contains(deletes, kEqualityDeletes, &DataFile::content);
}

bool ScanFile::HasSameDeletes(const ScanFile& other) const {
  const auto ids = [](const ScanFile& file) {
    return file.deletes | std::views::transform(&DataFile::id) | std::ranges::to<std::set>();
  };
  return ids(*this) == ids(other);
}

std::optional<std::string> SoleTarget(const DataFile& deletes) {
  if (deletes.content != DataFile::kPositionDeletes) return std::nullopt;
  if (deletes.referenced_data_file || !deletes.columns.contains(kDeletedPathField.id))
    return deletes.referenced_data_file;
  const ColumnMetrics& paths = deletes.columns.at(kDeletedPathField.id);
  return paths.lower_bound == paths.upper_bound ? paths.lower_bound : std::nullopt;
}

std::string PartitionKey(const Partitioner& partitioner, const DataFile& file) {
  std::string key = fmt::format("{}:", file.spec_id);
  partitioner.AppendKey(file.partition, key);
  return key;
}

const std::vector<ScanFile>& ScanPlanner::Entries(const Table& table, const Manifest& manifest,
                                                  const std::shared_ptr<const PartitionSpec>& spec) {
  if (by_manifest_.contains(manifest.path)) return by_manifest_[manifest.path];
  const Partitioner partitioner = table.metadata->PartitionerOf(manifest.spec_id);
  const bool needs_bounds = manifest.has_deletes || !filter_.Tests().empty();
  std::vector<ScanFile> entries;
  for (DataFile& file :
       ReadManifest(table, manifest, needs_bounds ? Detail::kForPruning : Detail::kWithoutMetrics)) {
    const Possible results = manifest.has_deletes ? Possible() : OverFile(filter_, file, *spec);
    if (file.status == DataFile::kDeleted || !results.is_true) continue;
    if (!manifest.has_deletes) file.columns.clear();
    std::string key = PartitionKey(partitioner, file);
    entries.push_back({std::move(file), {}, std::move(key), nullptr, spec, results.only_true()});
  }
  return by_manifest_[manifest.path] = std::move(entries);
}

Scan ScanPlanner::Plan(const Table& table, const std::vector<Manifest>& manifests) {
  Scan scan;
  DeleteIndex index;
  for (const Manifest& manifest : manifests | std::views::reverse) {
    Cancellation::Check();
    if (manifest.live_files == 0) continue;
    const auto spec = std::make_shared<const PartitionSpec>(table.metadata->SpecWithId(manifest.spec_id));
    if (manifest.has_deletes) {
      for (const ScanFile& entry : Entries(table, manifest, spec))
        index.Add(scan.deletes.emplace_back(std::make_shared<const DataFile>(entry)), entry.partition_key);
      continue;
    }
    const bool is_kept = OverManifest(filter_, manifest, *spec).is_true;
    if (is_kept) std::ranges::copy(Entries(table, manifest, spec), std::back_inserter(scan.files));
    ++(is_kept ? scan.manifests_kept : scan.manifests_skipped);
    scan.files_skipped += manifest.live_files;
  }
  scan.files_skipped -= std::ssize(scan.files);
  const auto listed = manifests | std::views::transform(&Manifest::path) | std::ranges::to<std::set>();
  std::erase_if(by_manifest_, [&](const auto& known) { return !listed.contains(known.first); });
  const auto names = NameMappingOf(*table.metadata);
  for (ScanFile& file : scan.files) {
    file.names = names;
    if (!scan.deletes.empty()) index.AttachTo(file);
  }
  std::ranges::stable_sort(scan.files, {}, &ScanFile::sequence_number);
  return scan;
}

bool AreSameRows(const std::vector<ScanFile>& before, const std::vector<ScanFile>& after) {
  const auto by_path = [](const std::vector<ScanFile>& files) {
    std::map<std::string_view, const ScanFile*> found;
    for (const ScanFile& file : files) found[file.path] = &file;
    return found;
  };
  return std::ranges::equal(by_path(before), by_path(after), [](const auto& one, const auto& other) {
    return one.first == other.first && one.second->HasSameDeletes(*other.second);
  });
}

}  // namespace lakepipe::iceberg

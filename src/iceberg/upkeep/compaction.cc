#include "iceberg/upkeep/compaction.h"

#include <nlohmann/json.hpp>
#include <numeric>
#include <ranges>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "iceberg/upkeep/file_copies.h"
#include "iceberg/write/rewrite.h"
#include "iceberg/write/table_writer.h"

namespace lakepipe::iceberg {
namespace {

using Files = std::vector<ScanFile>;

constexpr size_t kFilesPerStep = 2000;
constexpr int64_t kBytesPerStep = 1024 * limits::kMiB;

// Rewriting one of these costs less than leaving it.
constexpr int64_t kTinyBytes = limits::kMiB / 4;

// How many of `sizes`, which ascend, are worth joining.
size_t Tier(const std::vector<int64_t>& sizes) {
  size_t count = sizes.size();
  for (int64_t total = std::reduce(sizes.begin(), sizes.end()); count > 0; total -= sizes[--count]) {
    if (sizes[count - 1] <= std::max(kTinyBytes, total - sizes[count - 1])) break;
  }
  return count;
}

// Whether it is to be rewritten even if no other joins it.
bool IsOutdated(const ScanFile& file, const CompactionPolicy& policy, const TableMetadata& table,
                int order_id) {
  int64_t deleted = 0;
  for (const auto& deletes : file.deletes) deleted += SoleTarget(*deletes) ? deletes->records : 0;
  const bool folds = file.bytes < policy.small_bytes ||
                     static_cast<double>(deleted) >= policy.deleted_share * static_cast<double>(file.records);
  const bool has_old_layout =
      file.spec_id != table.spec().id || (order_id != 0 && file.sort_order_id != order_id);
  return (!file.deletes.empty() && folds) || (policy.renews_layout && has_old_layout);
}

// The files to rewrite in one step.
struct Step {
  std::vector<Files> groups;  // Each of one partition.
  size_t files = 0;
  int64_t bytes = 0;
  bool is_full = false;
  bool has_outdated = false;

  // Takes `candidates` while they fit in the step and in one file of the target size.
  Files Fitting(const Files& candidates, int64_t target_bytes) {
    Files group;
    for (int64_t group_bytes = 0; const ScanFile& file : candidates) {
      if (files + group.size() >= kFilesPerStep || bytes + group_bytes >= kBytesPerStep ||
          group_bytes >= target_bytes)
        break;
      group.push_back(file);
      group_bytes += file.bytes;
    }
    is_full |= group.size() < candidates.size();
    return group;
  }

  void Add(Files group) {
    if (group.empty()) return;
    files += group.size();
    for (const ScanFile& file : group) bytes += file.bytes;
    // Rows keep the order in which they arrived, which keeps bounds narrow.
    std::ranges::stable_sort(group, {}, &ScanFile::sequence_number);
    groups.push_back(std::move(group));
  }
};

// How many of `small`, which ascend in size, are worth joining under the policy.
size_t WorthJoining(const Files& small, const CompactionPolicy& policy, int64_t target_bytes) {
  const auto sizes = small | std::views::transform(&ScanFile::bytes) | std::ranges::to<std::vector>();
  if (sizes.size() > 1 && std::reduce(sizes.begin(), sizes.end()) >= target_bytes) return sizes.size();
  const size_t count = policy.tiered ? Tier(sizes) : sizes.size();
  return count < policy.least_files ? 0 : count;
}

Step ChooseStep(const TableMetadata& table, const Files& files, const CompactionPolicy& policy) {
  const int64_t target_bytes = TargetFileBytes(table);
  const int order_id = table.sort_order().id;
  const auto is_outdated = [&](const ScanFile& file) { return IsOutdated(file, policy, table, order_id); };
  std::map<std::pair<std::string, ptrdiff_t>, Files> partitions;
  for (const ScanFile& file : files) {
    const bool is_small = file.bytes < std::min(policy.small_bytes, target_bytes / 4 * 3);
    const ptrdiff_t age = policy.ages.end() - std::ranges::lower_bound(policy.ages, *file.sequence_number);
    if ((is_small || is_outdated(file)) && file.format == "PARQUET" && !file.key_metadata)
      partitions[{file.partition_key, age}].push_back(file);
  }
  Step step;
  for (auto& [key, candidates] : partitions) {
    std::ranges::stable_sort(candidates, {}, &ScanFile::bytes);
    Files group = step.Fitting(candidates, target_bytes);
    const size_t joined = WorthJoining(group, policy, target_bytes);
    group.erase(std::remove_if(group.begin() + static_cast<std::ptrdiff_t>(joined), group.end(),
                               std::not_fn(is_outdated)),
                group.end());
    // Small files that are not worth joining must not keep an outdated one waiting for ever.
    if (group.empty())
      group =
          step.Fitting(candidates | std::views::filter(is_outdated) | std::ranges::to<Files>(), target_bytes);
    step.has_outdated |= std::ranges::any_of(group, is_outdated);
    step.Add(std::move(group));
  }
  return step;
}

Annotator Labelled(std::string action) {
  return [action = std::move(action)](const Table&, SequenceNumber) {
    return Annotations{{{"lakepipe.action", action}}};
  };
}

void WriteManifestsAnew(const Table& table, const std::set<std::string>& paths) {
  if (paths.empty()) return;
  const auto plan = [&](const Table& head, const std::vector<Manifest>&) {
    RequireSameLayout(table, head);
    return FileChange{.operation = "replace", .merged = paths};
  };
  CommitFiles(table, plan, Labelled("merge-manifests"));
}

}  // namespace

Compacted CompactOnce(const Table& table, const CompactionPolicy& policy, MemoryBudget& memory) {
  ScanPlanner planner;
  const Scan scan = planner.Plan(table);
  const Step step = ChooseStep(*table.metadata, scan.files, policy);
  FileCopies copies(table, memory);
  if (step.groups.empty() && copies.Against(scan).removed.empty()) return {};
  // The rows are as old as the snapshot that they were read from, so that later equality deletes still apply.
  const SequenceNumber read_at = table.metadata->CurrentSnapshot()->sequence_number;
  for (const Files& group : step.groups)
    copies.Copy(group, policy.ages.empty() ? read_at : *group.back().sequence_number);

  const std::vector<DataFile> added = copies.files();
  Compacted result{static_cast<int64_t>(step.files), std::ssize(added), step.bytes, 0,
                   step.is_full && (step.has_outdated || added.size() < step.files)};
  for (const DataFile& copy : added) result.bytes_added += copy.bytes;
  const auto plan = [&](const Table& head, const std::vector<Manifest>& manifests) {
    try {
      RequireSameLayout(table, head);
      return copies.Against(planner.Plan(head, manifests));
    } catch (const Error&) {
      copies.Discard();
      throw;
    }
  };
  CommitFiles(table, plan, Labelled("compact"));
  return result;
}

int64_t MergeManifests(const Table& table, int64_t least_manifests) {
  const std::vector<Manifest> manifests = CurrentManifests(table);
  if (std::ssize(manifests) < least_manifests ||
      !EqualsIgnoreCase(table.metadata->Property("commit.manifest-merge.enabled", "true"), "true"))
    return 0;
  const int64_t target_bytes =
      table.metadata->IntegerProperty("commit.manifest.target-size-bytes", 8 * limits::kMiB);
  std::map<std::pair<int, bool>, std::multimap<int64_t, std::string>> by_kind;
  for (const Manifest& manifest : manifests) {
    if (manifest.live_files > 0 && manifest.live_files < kEntriesPerManifest / 2 &&
        manifest.bytes < target_bytes / 2)
      by_kind[{manifest.spec_id, manifest.has_deletes}].emplace(manifest.bytes, manifest.path);
  }
  std::set<std::string> merged;
  for (const auto& [kind, small] : by_kind) {
    const size_t count = Tier(small | std::views::keys | std::ranges::to<std::vector>());
    for (const auto& [bytes, path] : small | std::views::take(count > 1 ? count : 0)) merged.insert(path);
  }
  WriteManifestsAnew(table, merged);
  return std::ssize(merged);
}

void ForgetRemovedFiles(const Table& table) {
  const auto tells_of_rows = [](const DataFile& file) {
    const bool has_bounds = !file.columns.empty() && file.content != DataFile::kPositionDeletes;
    return file.status == DataFile::kDeleted && (has_bounds || !file.partition.empty());
  };
  std::set<std::string> paths;
  for (const Manifest& manifest : CurrentManifests(table)) {
    if (manifest.entry->value("deleted_files_count", 1) > 0 &&
        std::ranges::any_of(ReadManifest(table, manifest, Detail::kForPruning), tells_of_rows))
      paths.insert(manifest.path);
  }
  WriteManifestsAnew(table, paths);
}

bool ForgetSpecsOfDroppedColumns(const Table& table) {
  const auto is_dropped = [&](const PartitionField& field) {
    return FindField(table.metadata->schema().fields, field.source_id) == nullptr;
  };
  std::set<std::string> emptied;
  bool has_live_files = false;
  for (const Manifest& manifest : CurrentManifests(table)) {
    if (std::ranges::none_of(table.metadata->SpecWithId(manifest.spec_id).fields, is_dropped)) continue;
    if (manifest.live_files == 0) emptied.insert(manifest.path);
    has_live_files |= manifest.live_files > 0;
  }
  WriteManifestsAnew(table, emptied);
  return has_live_files;
}

}  // namespace lakepipe::iceberg

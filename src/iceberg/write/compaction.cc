#include "iceberg/write/compaction.h"

#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <numeric>
#include <ranges>

#include "base/arrow/status.h"
#include "base/limits.h"
#include "base/text.h"
#include "iceberg/read/table_reader.h"
#include "iceberg/write/rewrite.h"
#include "iceberg/write/table_writer.h"

namespace lakepipe::iceberg {
namespace {

using Files = std::vector<ScanFile>;

constexpr size_t kFilesPerStep = 2000;
constexpr int64_t kBytesPerStep = 1024 * limits::kMiB;
constexpr int64_t kBatchRows = 2048;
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

// Takes the files to rewrite out of `files`, a group for each partition.
std::vector<Files> ChooseGroups(Files& files, const CompactionPolicy& policy, int64_t target_bytes,
                                bool& has_more) {
  std::map<std::string, Files> partitions;
  Files rest;
  for (ScanFile& file : files) {
    const bool small = file.bytes < std::min(policy.small_bytes, target_bytes / 4 * 3) ||
                       (!policy.tiered && !file.deletes.empty());
    (small && file.format == "PARQUET" && !file.key_metadata ? partitions[file.partition_key] : rest)
        .push_back(std::move(file));
  }
  std::vector<Files> groups;
  size_t step_files = 0;
  int64_t step_bytes = 0;
  for (auto& [key, group] : partitions) {
    std::ranges::stable_sort(group, {}, &ScanFile::bytes);
    std::vector<int64_t> sizes;
    for (int64_t bytes = 0; const ScanFile& file : group) {
      if (step_files + sizes.size() >= kFilesPerStep || step_bytes + bytes >= kBytesPerStep ||
          bytes >= target_bytes)
        break;
      sizes.push_back(file.bytes);
      bytes += file.bytes;
    }
    has_more |= sizes.size() < group.size();
    const bool fills_a_file = sizes.size() > 1 && std::reduce(sizes.begin(), sizes.end()) >= target_bytes;
    size_t count = policy.tiered && !fills_a_file ? Tier(sizes) : sizes.size();
    const bool has_deletes =
        !policy.tiered && std::ranges::any_of(group | std::views::take(count),
                                              [](const ScanFile& file) { return !file.deletes.empty(); });
    if (count < policy.least_files && !fills_a_file && !has_deletes) count = 0;
    rest.insert(rest.end(), group.begin() + static_cast<std::ptrdiff_t>(count), group.end());
    group.resize(count);
    step_files += count;
    for (const ScanFile& file : group) step_bytes += file.bytes;
    // Rows keep the order in which they arrived, which keeps bounds narrow.
    std::ranges::stable_sort(group, {}, &ScanFile::sequence_number);
    if (count > 0) groups.push_back(std::move(group));
  }
  files = std::move(rest);
  return groups;
}

std::vector<DataFile> RewriteRows(const Table& table, const Files& group, int64_t target_bytes,
                                  MemoryBudget& memory) {
  std::vector<int> columns(table.metadata->schema().fields.size());
  std::iota(columns.begin(), columns.end(), 0);
  // The group is at most a little over the target, which is not worth a second file.
  TableWriter writer(table, memory, target_bytes / 5 * 9);
  // A file's encodings are chosen from its first rows, so tiny batches are gathered.
  arrow::RecordBatchVector gathered;
  int64_t rows = 0;
  int64_t written = 0;
  int64_t gathered_bytes = 0;
  const auto write = [&] {
    if (!gathered.empty())
      writer.Write(gathered.size() == 1 ? gathered[0] : Unwrap(arrow::ConcatenateRecordBatches(gathered)));
    gathered.clear();
    written = rows;
    gathered_bytes = 0;
  };
  for (TableReader reader(table, group, columns, kBatchRows); const auto batch = reader.Next();) {
    gathered.push_back(batch);
    rows += batch->num_rows();
    gathered_bytes += arrow::util::TotalBufferSize(*batch);
    if (rows - written >= kBatchRows || gathered_bytes >= ParquetReader::kBatchBytes) write();
  }
  write();

  int64_t listed = 0;
  for (const ScanFile& file : group) listed += file.records;
  if (rows > listed ||
      (rows < listed &&
       std::ranges::all_of(group, [](const ScanFile& file) { return file.deletes.empty(); })))
    throw Error(kCorrupt, "files of {} hold {} rows, but its manifests say {}", table.name.ToString(), rows,
                listed);
  return writer.Finish();
}

}  // namespace

Compacted CompactOnce(const Table& table, const CompactionPolicy& policy, MemoryBudget& memory) {
  const std::vector<Manifest> manifests = CurrentManifests(table);
  Files others = PlanScan(table, manifests);
  const int64_t target_bytes = TargetFileBytes(*table.metadata);
  Compacted result;
  const std::vector<Files> groups = ChooseGroups(others, policy, target_bytes, result.has_more);
  if (groups.empty()) return {};

  Rewrite rewrite(table, manifests);
  std::set<std::string> removed;
  for (const Files& group : groups) {
    std::vector<DataFile> files = RewriteRows(table, group, target_bytes, memory);
    result.files_added += std::ssize(files);
    result.files_removed += std::ssize(group);
    for (const DataFile& file : files) result.bytes_added += file.bytes;
    for (const ScanFile& file : group) {
      result.bytes_removed += file.bytes;
      removed.insert(file.path);
    }
    rewrite.Add(std::move(files));
  }
  for (const ScanFile& file : groups | std::views::join)
    rewrite.Replace(file.manifest, [&](const DataFile& one) { return removed.contains(one.path); });

  // A delete file goes once nothing is left that it applies to.
  std::set<std::string> still_needed;
  for (const ScanFile& file : others) {
    for (const auto& deletes : file.deletes) still_needed.insert(deletes->path);
  }
  for (size_t i = 0; i < manifests.size(); ++i) {
    if (manifests[i].has_deletes && manifests[i].live_files > 0)
      rewrite.Replace(i, [&](const DataFile& one) { return !still_needed.contains(one.path); });
  }
  rewrite.Commit("compact");
  return result;
}

int64_t MergeManifests(const Table& table, int64_t least_manifests) {
  const std::vector<Manifest> manifests = CurrentManifests(table);
  if (std::ssize(manifests) < least_manifests ||
      !EqualsIgnoreCase(table.metadata->Property("commit.manifest-merge.enabled", "true"), "true"))
    return 0;
  const int64_t target_bytes =
      table.metadata->IntegerProperty("commit.manifest.target-size-bytes", 8 * limits::kMiB);
  std::map<int, std::multimap<int64_t, size_t>> by_spec;
  for (size_t i = 0; i < manifests.size(); ++i) {
    const Manifest& manifest = manifests[i];
    if (!manifest.has_deletes && manifest.live_files > 0 &&
        manifest.live_files < Rewrite::kEntriesPerManifest / 2 && manifest.bytes < target_bytes / 2)
      by_spec[manifest.spec_id].emplace(manifest.bytes, i);
  }
  Rewrite rewrite(table, manifests);
  int64_t replaced = 0;
  for (const auto& [spec_id, small] : by_spec) {
    std::vector<int64_t> sizes;
    for (const auto& [bytes, index] : small) sizes.push_back(bytes);
    const size_t count = Tier(sizes);
    for (const auto& [bytes, index] : small | std::views::take(count > 1 ? count : 0)) {
      rewrite.Replace(index, [](const DataFile&) { return false; });
      ++replaced;
    }
  }
  if (replaced > 0) rewrite.Commit("merge-manifests");
  return replaced;
}

}  // namespace lakepipe::iceberg

#include "iceberg/write/table_writer.h"

#include <arrow/array/array_primitive.h>
#include <arrow/datum.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include "base/arrow/status.h"
#include "base/arrow/take.h"
#include "base/ids.h"
#include "base/limits.h"
#include "iceberg/write/partitioned_rows.h"
#include "iceberg/write/stored_form.h"

namespace lakepipe::iceberg {
namespace {

constexpr int64_t kMaxWaitingBytes = 32 * limits::kMiB;
// Of all open files. Past it, those with the largest row groups end them early.
constexpr int64_t kOpenBytes = 48 * limits::kMiB;
constexpr int64_t kLeastRowGroupBytes = 2 * limits::kMiB;
constexpr size_t kFewPartitions = 2;
constexpr size_t kClosingAtOnce = 4;
constexpr int64_t kDefaultFileBytes = 512 * limits::kMiB;

}  // namespace

int64_t TargetFileBytes(const TableMetadata& table) {
  return std::clamp<int64_t>(table.IntegerProperty("write.target-file-size-bytes", kDefaultFileBytes), 1,
                             INT64_MAX / 16);
}

TableWriter::TableWriter(Table table, MemoryBudget& budget, int64_t file_bytes)
    : table_(std::move(table)),
      partitioner_(table_.metadata->schema(), table_.metadata->spec()),
      memory_(budget),
      target_file_bytes_(file_bytes > 0 ? file_bytes : TargetFileBytes(*table_.metadata)) {}

TableWriter::~TableWriter() {
  while (!closing_.empty()) {
    try {
      AwaitClosed();
    } catch (...) {  // NOLINT(bugprone-empty-catch): such a file removes itself.
    }
  }
  for (const DataFile& file : files_) {
    if (!file.path.empty()) table_.io->Discard(file.path);
  }
}

void TableWriter::Write(const PickedRows& rows) {
  if (rows.count == 0) return;
  rows_given_ += rows.count;
  if (partitioner_.fields().empty()) {
    WriteTo(partitions_[""], AsStored(table_.metadata->schema(), rows), {});
  } else {
    SortIntoPartitions(rows);
    if (waiting_.empty() && partitions_.size() <= limits::kOpenFilesPerWriter) {
      Distribute(rows, true);
    } else {
      waiting_bytes_ += arrow::util::TotalBufferSize(*waiting_.emplace_back(rows.Gather()));
      if (waiting_bytes_ > kMaxWaitingBytes) WriteWaitingRows(true);
    }
  }
  memory_.Set(waiting_bytes_ + open_bytes_);
  if (memory_.overdrawn()) CloseAll();
}

std::vector<DataFile> TableWriter::Finish() {
  CloseAll();
  return std::exchange(files_, {});
}

void TableWriter::SortIntoPartitions(const PickedRows& rows) {
  const PartitionedRows groups = GroupByPartition(*table_.metadata, rows);
  std::vector<Partition*> partitions;
  for (const PartitionValues& values : groups.values) {
    std::string key;
    partitioner_.AppendKey(values, key);
    const auto [entry, is_new] = partitions_.try_emplace(std::move(key));
    if (is_new) entry->second.values = values;
    partitions.push_back(&entry->second);
  }
  for (const int32_t group : groups.of_rows) partitions[group]->waiting_rows.push_back(waiting_count_++);
}

void TableWriter::WriteWaitingRows(bool more_to_come) {
  if (waiting_.empty()) return;
  const auto rows =
      Unwrap(arrow::ConcatenateRecordBatches(std::exchange(waiting_, {}), arrow::system_memory_pool()));
  Distribute(PickedRows::Of(*rows), more_to_come);
}

void TableWriter::Distribute(const PickedRows& rows, bool more_to_come) {
  const PickedRows stored = AsStored(table_.metadata->schema(), rows);
  for (auto& [key, partition] : partitions_) {
    if (partition.waiting_rows.empty()) continue;
    WriteTo(partition, stored, std::exchange(partition.waiting_rows, {}));
    if (!more_to_come || open_files_ > limits::kOpenFilesPerWriter) Close(partition);
  }
  std::erase_if(partitions_, [](const auto& entry) { return !entry.second.file; });
  waiting_count_ = 0;
  waiting_bytes_ = 0;
}

void TableWriter::Open(Partition& partition, const std::shared_ptr<arrow::Schema>& schema) {
  const std::string path =
      fmt::format("{}/{}{}.parquet", table_.metadata->data_location(),
                  partitioner_.Directory(partition.values), table_.metadata->NewFileName());
  siblings_.are_many = partitions_.size() > kFewPartitions;
  partition.file = std::make_unique<ParquetFile>(table_, path, schema, target_file_bytes_, siblings_);
  partition.file_index = static_cast<int>(files_.size());
  partition.file_rows = 0;
  files_.emplace_back();
  ++open_files_;
  open_bytes_ += partition.file->held_bytes();
}

void TableWriter::WriteTo(Partition& partition, const PickedRows& stored, std::span<const int32_t> chosen) {
  if (!partition.file) Open(partition, stored.schema);
  const int64_t first_ordinal = rows_given_ - stored.count;
  const int64_t position = partition.file_rows;
  partition.file_rows += chosen.empty() ? stored.count : std::ssize(chosen);
  if (on_placed && chosen.empty()) on_placed({first_ordinal, stored.count, partition.file_index, position});
  for (int64_t i = 0; on_placed && i < std::ssize(chosen); ++i)
    on_placed({first_ordinal + chosen[i], 1, partition.file_index, position + i});

  ParquetFile& file = *partition.file;
  const int64_t held_before = file.held_bytes();
  const int64_t large = std::max(kLeastRowGroupBytes, kOpenBytes / static_cast<int64_t>(open_files_));
  if (open_bytes_ > kOpenBytes && file.buffered_bytes() > large) file.EndRowGroup();
  chosen.empty() ? file.Write(stored) : file.Write(stored, chosen);
  open_bytes_ += file.held_bytes() - held_before;
  if (file.written_bytes() >= target_file_bytes_) Close(partition);
}

void TableWriter::Close(Partition& partition) {
  if (!partition.file) return;
  open_bytes_ -= partition.file->held_bytes();
  --open_files_;
  if (closing_.size() == kClosingAtOnce) AwaitClosed();
  // Closing is mostly waiting for a disk or an upload.
  const bool is_alone = partitions_.size() == 1;
  auto close = [open = std::move(partition.file), values = partition.values,
                spec = table_.metadata->spec().id]() mutable {
    DataFile file = std::exchange(open, nullptr)->Close();
    file.partition = std::move(values);
    file.spec_id = spec;
    return file;
  };
  closing_.emplace_front(partition.file_index,
                         std::async(is_alone ? std::launch::deferred : std::launch::async, std::move(close)));
  while (is_alone && !closing_.empty()) AwaitClosed();
}

void TableWriter::AwaitClosed() {
  auto [index, file] = std::move(closing_.back());
  closing_.pop_back();
  files_[index] = file.get();
}

void TableWriter::CloseAll() {
  WriteWaitingRows(false);
  for (auto& [key, partition] : partitions_) Close(partition);
  while (!closing_.empty()) AwaitClosed();
  partitions_.clear();
  memory_.Set(0);
}

}  // namespace lakepipe::iceberg

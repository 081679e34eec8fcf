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

namespace lakepipe::iceberg {
namespace {

constexpr int64_t kMaxWaitingBytes = 32 * limits::kMiB;
// While every partition can keep its file open, waiting longer would only cost memory.
constexpr int64_t kFewWaitingBytes = 4 * limits::kMiB;
// Of all open files. Past it, those with the largest row groups end them early.
constexpr int64_t kOpenBytes = 48 * limits::kMiB;
constexpr int64_t kLeastRowGroupBytes = 2 * limits::kMiB;
constexpr int64_t kSampleRows = 512;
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
      layout_{.target_bytes = file_bytes > 0 ? file_bytes : TargetFileBytes(*table_.metadata)} {}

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

void TableWriter::Write(const std::shared_ptr<arrow::RecordBatch>& batch) {
  if (batch->num_rows() == 0) return;
  // A first batch may be too small to judge by.
  if (sampled_rows_ < kSampleRows && batch->num_rows() > 2 * sampled_rows_) {
    layout_.encodings = ChooseEncodings(*batch);
    sampled_rows_ = batch->num_rows();
  }
  rows_given_ += batch->num_rows();
  if (partitioner_.fields().empty()) {
    WriteTo(partitions_[""], *batch, rows_given_ - batch->num_rows(), {});
  } else {
    SortIntoPartitions(batch);
    const bool all_stay_open = partitions_.size() <= limits::kOpenFilesPerWriter;
    if (waiting_bytes_ > (all_stay_open ? kFewWaitingBytes : kMaxWaitingBytes)) WriteWaitingRows(true);
  }
  memory_.Set(waiting_bytes_ + open_bytes_);
  if (memory_.overdrawn()) CloseAll();
}

std::vector<DataFile> TableWriter::Finish() {
  CloseAll();
  return std::exchange(files_, {});
}

void TableWriter::SortIntoPartitions(const std::shared_ptr<arrow::RecordBatch>& batch) {
  PartitionValues values;
  std::string key;
  for (int64_t row = 0; row < batch->num_rows(); ++row) {
    partitioner_.Compute(*batch, row, values);
    key.clear();
    partitioner_.AppendKey(values, key);
    const auto [entry, is_new] = partitions_.try_emplace(key);
    if (is_new) entry->second.values = values;
    entry->second.waiting_rows.push_back(waiting_count_++);
  }
  waiting_.push_back(batch);
  waiting_bytes_ += arrow::util::TotalBufferSize(*batch);
}

void TableWriter::WriteWaitingRows(bool more_to_come) {
  if (waiting_.empty()) return;
  layout_.is_among_many = more_to_come && partitions_.size() > 2;
  const auto rows =
      Unwrap(arrow::ConcatenateRecordBatches(std::exchange(waiting_, {}), arrow::system_memory_pool()));
  for (auto& [key, partition] : partitions_) {
    if (partition.waiting_rows.empty()) continue;
    const std::vector<int32_t> picks = std::exchange(partition.waiting_rows, {});
    WriteTo(partition, *TakeRows(rows, picks), rows_given_ - waiting_count_, picks);
    if (!more_to_come || open_files_ > limits::kOpenFilesPerWriter) Close(partition);
  }
  std::erase_if(partitions_, [](const auto& entry) { return !entry.second.file; });
  waiting_count_ = 0;
  waiting_bytes_ = 0;
}

void TableWriter::WriteTo(Partition& partition, const arrow::RecordBatch& batch, int64_t first_ordinal,
                          std::span<const int32_t> picks) {
  if (partition.file) {
    const int64_t large = std::max(kLeastRowGroupBytes, kOpenBytes / static_cast<int64_t>(open_files_));
    const bool makes_room = open_bytes_ > kOpenBytes && partition.file->row_group_bytes() > large;
    open_bytes_ -= partition.file->held_bytes();
    if (makes_room) partition.file->EndRowGroup();
  } else {
    const std::string path =
        fmt::format("{}/{}{}.parquet", table_.metadata->data_location(),
                    partitioner_.Directory(partition.values), table_.metadata->NewFileName());
    partition.file = std::make_unique<ParquetFile>(table_, path, batch, layout_);
    partition.file_index = static_cast<int>(files_.size());
    partition.file_rows = 0;
    files_.emplace_back();
    ++open_files_;
  }
  const int64_t position = std::exchange(partition.file_rows, partition.file_rows + batch.num_rows());
  if (on_placed && picks.empty())
    on_placed({first_ordinal, batch.num_rows(), partition.file_index, position});
  for (int64_t i = 0; on_placed && i < std::ssize(picks); ++i)
    on_placed({first_ordinal + picks[i], 1, partition.file_index, position + i});
  partition.file->Write(batch);
  open_bytes_ += partition.file->held_bytes();
  if (partition.file->written_bytes() >= layout_.target_bytes) Close(partition);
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

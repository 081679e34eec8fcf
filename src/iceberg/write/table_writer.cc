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
  for (const DataFile& file : files_) {
    if (!file.path.empty()) table_.io->Discard(file.path);
  }
}

void TableWriter::Write(const std::shared_ptr<arrow::RecordBatch>& batch) {
  if (batch->num_rows() == 0) return;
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
    open_bytes_ -= partition.file->held_bytes();
  } else {
    const std::string path =
        fmt::format("{}/{}{}.parquet", table_.metadata->data_location(),
                    partitioner_.Directory(partition.values), table_.metadata->NewFileName());
    partition.file = std::make_unique<ParquetFile>(table_, path, batch, target_file_bytes_);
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
  if (partition.file->written_bytes() >= target_file_bytes_) Close(partition);
}

void TableWriter::Close(Partition& partition) {
  if (!partition.file) return;
  open_bytes_ -= partition.file->held_bytes();
  --open_files_;
  DataFile& file = files_[partition.file_index] = std::exchange(partition.file, nullptr)->Close();
  file.partition = partition.values;
  file.spec_id = table_.metadata->spec().id;
}

void TableWriter::CloseAll() {
  WriteWaitingRows(false);
  for (auto& [key, partition] : partitions_) Close(partition);
  partitions_.clear();
  memory_.Set(0);
}

}  // namespace lakepipe::iceberg

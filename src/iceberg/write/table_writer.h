#pragma once

#include <deque>
#include <functional>
#include <future>
#include <span>
#include <unordered_map>

#include "base/memory_budget.h"
#include "iceberg/write/parquet_file.h"

namespace lakepipe::iceberg {

// Turns rows into data files for one commit, split by the table's partitions, in bounded memory.
// Not thread-safe. If it is destroyed before Finish(), its files are removed.
class TableWriter {
 public:
  // `file_bytes`, if above 0, replaces the table's target size.
  TableWriter(Table table, MemoryBudget& budget, int64_t file_bytes = 0);
  TableWriter(const TableWriter&) = delete;
  TableWriter& operator=(const TableWriter&) = delete;
  ~TableWriter();

  // `batch` has the schema ToArrow(table's schema), and may have the lineage columns after it.
  void Write(const std::shared_ptr<arrow::RecordBatch>& batch) { Write(PickedRows::Of(*batch)); }
  void Write(const PickedRows& rows);
  // Rows that follow each other both as they were given, counted from 0, and in a file.
  struct Stretch {
    int64_t ordinal = 0;
    int64_t count = 0;
    int file = 0;  // Its index in what Finish() gives.
    int64_t position = 0;
  };
  // Is told where rows are, once they have stopped waiting.
  std::function<void(const Stretch&)> on_placed;
  void WriteWaitingRows() { WriteWaitingRows(true); }

  // Makes every file durable and hands them over.
  std::vector<DataFile> Finish();

 private:
  struct Partition {
    PartitionValues values;
    std::vector<int32_t> waiting_rows;  // Indexes into all of waiting_.
    std::unique_ptr<ParquetFile> file;
    int file_index = 0;
    int64_t file_rows = 0;
  };

  void SortIntoPartitions(const PickedRows& rows);
  // `rows` are all that wait.
  void Distribute(const PickedRows& rows, bool more_to_come);
  void WriteWaitingRows(bool more_to_come);
  void Open(Partition& partition, const std::shared_ptr<arrow::Schema>& schema);
  // `stored` are the latest rows that were given. Unless some are `chosen`, it writes them all.
  void WriteTo(Partition& partition, const PickedRows& stored, std::span<const int32_t> chosen);
  void Close(Partition& partition);
  // The one that has been closing longest.
  void AwaitClosed();
  void CloseAll();

  Table table_;
  Partitioner partitioner_;
  MemoryBudget::Reservation memory_;
  int64_t target_file_bytes_;
  Siblings siblings_;
  std::unordered_map<std::string, Partition> partitions_;
  // With more partitions than open files, rows wait here so that each is written in large pieces.
  std::vector<std::shared_ptr<arrow::RecordBatch>> waiting_;
  int32_t waiting_count_ = 0;
  int64_t waiting_bytes_ = 0;
  size_t open_files_ = 0;
  int64_t open_bytes_ = 0;
  int64_t rows_given_ = 0;
  std::vector<DataFile> files_;                                // One that is open has no path yet.
  std::deque<std::pair<int, std::future<DataFile>>> closing_;  // With their indexes, the latest first.
};

int64_t TargetFileBytes(const TableMetadata& table);

}  // namespace lakepipe::iceberg

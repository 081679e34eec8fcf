#pragma once

#include <unordered_set>

#include "iceberg/read/parquet_reader.h"
#include "iceberg/read/scan.h"

namespace lakepipe::iceberg {

// Streams some columns of a table's files, without the deleted rows. Not thread-safe.
class TableReader {
 public:
  // `columns` index the table's current schema.
  TableReader(Table table, std::vector<ScanFile> files, const std::vector<int>& columns, int64_t batch_rows);

  // Null at the end, and never empty before.
  std::shared_ptr<arrow::RecordBatch> Next();

 private:
  // What one delete file holds.
  struct Deleted {
    std::map<std::string, std::vector<int64_t>> positions;
    std::unordered_set<std::string> keys;
    int64_t rows = 0;
  };
  // The keys of all of a file's equality deletes on the same fields.
  struct KeyFilter {
    Partitioner fields;
    std::vector<const Deleted*> deleted;
  };

  void Open(const ScanFile& file);
  const Deleted& Load(const DataFile& deletes);
  void AddRoots(const std::vector<int>& field_ids, Schema& schema) const;
  bool IsDeleted(const arrow::RecordBatch& batch, int64_t row);

  Table table_;
  std::vector<ScanFile> files_;
  size_t next_file_ = 0;
  int64_t batch_rows_;
  Schema projection_;
  std::map<std::string, Deleted> loaded_;  // By the delete file's path.
  int64_t loaded_rows_ = 0;

  // Of the open file.
  std::optional<ParquetReader> reader_;
  int64_t position_ = 0;
  std::unordered_set<int64_t> deleted_positions_;
  std::map<std::vector<int>, KeyFilter> filters_;
};

}  // namespace lakepipe::iceberg

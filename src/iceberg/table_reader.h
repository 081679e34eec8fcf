#pragma once

#include "iceberg/catalog.h"
#include "iceberg/data_file.h"

namespace parquet::arrow {
class FileReader;
}

namespace lakepipe::iceberg {

// Streams some columns of a table's files. Columns are matched by field id, so renamed, added and widened
// ones read correctly. Not thread-safe.
class TableReader {
 public:
  // `columns` index the table's current schema.
  TableReader(Table table, std::vector<DataFile> files, const std::vector<int>& columns, int64_t batch_rows);
  ~TableReader();

  // Null at the end.
  std::shared_ptr<arrow::RecordBatch> Next();

 private:
  void Open(const DataFile& file);

  Table table_;
  std::vector<DataFile> files_;
  size_t next_file_ = 0;
  int64_t batch_rows_;
  std::shared_ptr<arrow::Schema> schema_;
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
};

}  // namespace lakepipe::iceberg

#pragma once

#include "iceberg/read/deletes.h"
#include "iceberg/read/parquet_reader.h"

namespace lakepipe::iceberg {

// Reads some columns of a table's files, one file at a time, without the deleted rows. Not thread-safe.
class FileReader {
 public:
  // The columns are the table's, or metadata columns.
  FileReader(const Table& table, Schema columns, int64_t batch_rows);

  // `file` and the part's filter must last until the next call. `number` is what kFileNumberField holds.
  void Open(const ScanFile& file, int number, const FilePart& part = {});
  // Null at the file's end, and never empty before.
  std::shared_ptr<arrow::RecordBatch> Next();

 private:
  // All of a file's equality deletes on the same fields.
  struct KeyFilter {
    Partitioner fields;
    std::vector<const DeleteLoader::Keys*> deleted;
  };

  // Nothing if all are.
  std::optional<std::vector<int32_t>> LiveRows(const arrow::RecordBatch& stored) const;
  std::shared_ptr<arrow::Array> Complete(const Field& column,
                                         const std::shared_ptr<arrow::Array>& stored) const;

  Table table_;
  Schema columns_;
  std::shared_ptr<arrow::Schema> schema_;
  int64_t batch_rows_;
  DeleteLoader deletes_;
  // Of the open file.
  const ScanFile* file_ = nullptr;
  int number_ = 0;
  std::optional<ParquetReader> reader_;
  Positions deleted_;
  std::vector<KeyFilter> filters_;
};

// The same for all of `files`, in their order.
class TableReader {
 public:
  TableReader(const Table& table, std::vector<ScanFile> files, Schema columns, int64_t batch_rows)
      : files_(std::move(files)), reader_(table, std::move(columns), batch_rows) {}
  // `columns` index the table's current schema.
  TableReader(const Table& table, std::vector<ScanFile> files, const std::vector<int>& columns,
              int64_t batch_rows);

  // Null at the end, and never empty before.
  std::shared_ptr<arrow::RecordBatch> Next();

 private:
  std::vector<ScanFile> files_;
  int next_file_ = 0;
  FileReader reader_;
};

// Some columns of the rows at these positions, in their order, whether they are deleted or not.
std::shared_ptr<arrow::RecordBatch> ReadRowsAt(FileIo& io, const ScanFile& file, const Schema& columns,
                                               const Positions& rows);

}  // namespace lakepipe::iceberg

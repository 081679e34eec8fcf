#pragma once

#include <span>

#include "base/arrow/picked_rows.h"
#include "iceberg/catalog/catalog.h"
#include "iceberg/write/metrics.h"

namespace lakepipe::iceberg {

// Throws kInvalid for a write.parquet property that we could not write with.
void CheckParquetProperties(const Properties& properties);

class ParquetWriter;
struct CompressionLessons;

// What the files of one writer have in common.
struct Siblings {
  std::shared_ptr<CompressionLessons> lessons;  // The first file makes them.
  bool are_many = false;                        // Are open at once.
};

// One data file being written. Unless it is closed, it is removed.
class ParquetFile {
 public:
  // `schema` and the rows are those that AsStored() gives.
  ParquetFile(Table table, std::string path, std::shared_ptr<arrow::Schema> schema, int64_t target_bytes,
              Siblings& siblings);
  ParquetFile(const ParquetFile&) = delete;
  ParquetFile& operator=(const ParquetFile&) = delete;
  ~ParquetFile();

  // Adds to the row group in memory. If that one is full, it goes to the file first.
  void Write(const PickedRows& rows, std::span<const int32_t> chosen);
  void Write(const PickedRows& rows);
  void EndRowGroup();

  // Of the row group in memory.
  int64_t buffered_bytes() const;
  // With the part that an upload is gathering.
  int64_t held_bytes() const;
  int64_t written_bytes() const;
  DataFile Close();

 private:
  Table table_;
  std::string path_;
  Lease lease_;
  std::shared_ptr<arrow::io::OutputStream> sink_;
  std::unique_ptr<ParquetWriter> writer_;
  int64_t row_group_bytes_;
  bool closed_ = false;
};

}  // namespace lakepipe::iceberg

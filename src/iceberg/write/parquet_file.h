#pragma once

#include "iceberg/catalog/catalog.h"
#include "iceberg/write/encodings.h"
#include "iceberg/write/metrics.h"

namespace parquet::arrow {
class FileWriter;
}

namespace lakepipe::iceberg {

// Throws kInvalid for a write.parquet property that we could not write with.
void CheckParquetProperties(const Properties& properties);

// One data file being written. Unless it is closed, it is removed.
class ParquetFile {
 public:
  struct Layout {
    std::vector<ColumnEncoding> encodings;
    int64_t target_bytes = 0;
    bool is_among_many = false;  // Other files are open beside it.
  };

  // `sample` gives the schema.
  ParquetFile(Table table, std::string path, const arrow::RecordBatch& sample, const Layout& layout);
  ParquetFile(const ParquetFile&) = delete;
  ParquetFile& operator=(const ParquetFile&) = delete;
  ~ParquetFile();

  // Adds to the row group in memory. If that one is full, it goes to the file first.
  void Write(const arrow::RecordBatch& batch);
  // Rows must follow, since readers dislike an empty row group.
  void EndRowGroup();
  int64_t row_group_bytes() const { return buffered_bytes() - empty_bytes_; }
  // In memory: the row group, and the part that an upload is gathering.
  int64_t held_bytes() const;
  int64_t written_bytes() const;
  DataFile Close();

 private:
  int64_t buffered_bytes() const;
  std::shared_ptr<arrow::RecordBatch> AsStored(const arrow::RecordBatch& batch) const;

  Table table_;
  std::string path_;
  Lease lease_;
  std::unique_ptr<arrow::MemoryPool> pool_;
  std::shared_ptr<arrow::io::OutputStream> sink_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  int64_t most_row_group_bytes_;
  int64_t empty_bytes_ = 0;  // What the writer holds for its columns, whatever the rows.
  NanCounts nans_;
  bool converts_ = false;
  bool closed_ = false;
};

}  // namespace lakepipe::iceberg

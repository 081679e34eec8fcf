#pragma once

#include "iceberg/catalog/catalog.h"
#include "iceberg/read/projection.h"

namespace parquet::arrow {
class FileReader;
}

namespace lakepipe::iceberg {

// Streams some fields of one file, as a Projection finds them. Not thread-safe.
class ParquetReader {
 public:
  // Batches have fewer rows than asked for where that keeps them near this size.
  static constexpr int64_t kBatchBytes = int64_t{4} << 20;

  ParquetReader(FileIo& io, const DataFile& file, const Schema& wanted, int64_t batch_rows,
                std::shared_ptr<const NameMapping> names = nullptr, const PartitionSpec* spec = nullptr);
  ~ParquetReader();

  // Null at the end.
  std::shared_ptr<arrow::RecordBatch> Next();

 private:
  Projection projection_;
  int64_t most_rows_;
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
};

}  // namespace lakepipe::iceberg

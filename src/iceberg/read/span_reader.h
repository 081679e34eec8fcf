#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/record_batch.h>

#include "iceberg/read/row_spans.h"

namespace parquet {
class ReaderProperties;
namespace arrow {
class ColumnReader;
class FileReader;
}  // namespace arrow
}  // namespace parquet

namespace lakepipe::iceberg {

// Decodes some columns of a span of rows. Where the file has a page index, it starts at the pages that hold
// the span, which Arrow's own reader cannot. Not thread-safe.
class SpanReader {
 public:
  // `columns` index the file's top level. `file` reads `source`, and must outlive this.
  SpanReader(parquet::ParquetFileReader& file, std::shared_ptr<arrow::io::RandomAccessFile> source,
             const parquet::ReaderProperties& properties, int row_group, RowSpan span,
             const std::vector<int>& columns, bool takes_dictionaries);
  ~SpanReader();

  // The span must have as many left.
  std::shared_ptr<arrow::RecordBatch> Read(int64_t rows);

 private:
  std::unique_ptr<parquet::arrow::FileReader> decoder_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<std::unique_ptr<parquet::arrow::ColumnReader>> columns_;
};

}  // namespace lakepipe::iceberg

#pragma once

#include <parquet/metadata.h>
#include <parquet/page_index.h>

#include "base/arrow/picked_rows.h"
#include "iceberg/encode/column_chunk.h"

namespace lakepipe::iceberg {

// Writes rows as Parquet, with a page index. The library frames the pages and writes the footer. The pages
// are ours, since they can be filled from rows where those lie, at a third of the cost. Not thread-safe.
class ParquetWriter {
 public:
  ParquetWriter(std::shared_ptr<arrow::Schema> schema, std::shared_ptr<arrow::io::OutputStream> sink,
                const PageSettings& settings);
  ParquetWriter(const ParquetWriter&) = delete;
  ParquetWriter& operator=(const ParquetWriter&) = delete;

  // Adds the chosen rows to the row group in memory.
  void Write(const PickedRows& rows, std::span<const int32_t> chosen);
  void EndRowGroup();
  // Leaves the sink open.
  std::unique_ptr<parquet::FileMetaData> Finish();

  // Of the row group in memory.
  int64_t memory_bytes() const { return memory_bytes_; }
  // By field id, of the floating-point columns outside lists and maps, once it is finished.
  std::map<int, int64_t> nans() const;

 private:
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<arrow::io::OutputStream> sink_;
  PageSettings settings_;
  PageCompressor compressor_{settings_.codec};
  std::shared_ptr<parquet::SchemaDescriptor> columns_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  std::unique_ptr<parquet::PageIndexBuilder> page_index_;
  Shredder shredder_;
  std::vector<ColumnHistory> histories_;
  std::vector<ColumnChunk> chunks_;
  int64_t rows_ = 0;
  int64_t memory_bytes_ = 0;
};

}  // namespace lakepipe::iceberg

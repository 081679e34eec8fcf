#pragma once

#include <deque>

#include "iceberg/io/file_io.h"
#include "iceberg/io/positions.h"
#include "iceberg/read/projection.h"
#include "iceberg/read/span_reader.h"

namespace lakepipe::iceberg {

// What of a file is wanted.
struct FilePart {
  // The row groups that start in these bytes.
  int64_t begin = 0;
  int64_t end = INT64_MAX;
  const Predicate* filter = nullptr;  // Rows that cannot pass it may be left out.
  // Lets a top-level string column with few values come as a dictionary array, whatever the batch's schema
  // says.
  bool takes_dictionaries = false;
  const Positions* rows = nullptr;  // If set, the others may be left out. It replaces the filter.
};

// Streams some fields of one file, as a Projection finds them. Not thread-safe.
class ParquetReader {
 public:
  // Batches have fewer rows than asked for where that keeps them near this size.
  static constexpr int64_t kBatchBytes = int64_t{4} << 20;

  ParquetReader(FileIo& io, const DataFile& file, const Schema& wanted, int64_t batch_rows,
                std::shared_ptr<const NameMapping> names = nullptr, const PartitionSpec* spec = nullptr,
                const FilePart& part = {});
  ~ParquetReader();

  // Null at the end.
  std::shared_ptr<arrow::RecordBatch> Next();
  // In the file, of the last batch's first row. The others follow it without a gap.
  int64_t position() const { return position_; }

 private:
  struct Stretch {
    int row_group = 0;
    int64_t first_position = 0;  // Of the row group.
    RowSpan rows;
  };

  void ChooseRows(const FilePart& part);

  std::string path_;
  Projection projection_;
  bool takes_dictionaries_;
  int64_t most_rows_;
  int64_t next_rows_ = 1;
  int64_t position_ = 0;
  std::unique_ptr<parquet::ReaderProperties> properties_;
  std::shared_ptr<arrow::io::RandomAccessFile> source_;
  std::unique_ptr<parquet::ParquetFileReader> file_;
  std::vector<int> columns_;
  std::deque<Stretch> stretches_;  // What is left to read.
  std::optional<SpanReader> span_;
};

}  // namespace lakepipe::iceberg

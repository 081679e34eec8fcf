#include "iceberg/read/parquet_reader.h"

#include <arrow/io/interfaces.h>
#include <arrow/io/memory.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <numeric>

#include "base/arrow/status.h"
#include "base/limits.h"

namespace lakepipe::iceberg {
namespace {

// Each read from S3 is a request, so they are few and large.
constexpr int64_t kRemoteReadBytes = 4 * limits::kMiB;

// Given that `rows` take `bytes`.
int64_t RowsThatFit(int64_t rows, int64_t bytes) {
  if (rows <= 0 || bytes < rows) return INT64_MAX;
  return std::max<int64_t>(ParquetReader::kBatchBytes / (bytes / rows), 1);
}

}  // namespace

ParquetReader::ParquetReader(FileIo& io, const DataFile& file, const Schema& wanted, int64_t batch_rows,
                             std::shared_ptr<const NameMapping> names, const PartitionSpec* spec)
    : projection_(file, wanted, std::move(names), spec), most_rows_(batch_rows) {
  if (file.format != "PARQUET" || file.key_metadata) {
    throw Error(kUnsupported, "{} is {}, and only plain Parquet can be read", file.path,
                file.key_metadata ? "encrypted" : file.format)
        .Hint("Rewrite it with the engine that added it");
  }
  parquet::ReaderProperties properties(arrow::system_memory_pool());
  properties.enable_buffered_stream();
  if (IsS3(file.path))
    properties.set_buffer_size(std::min<int64_t>(
        kRemoteReadBytes, 8 * kRemoteReadBytes / std::max<int64_t>(std::ssize(wanted.fields), 1)));
  parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
  arrow_properties.set_pre_buffer(false);
  // As nanoseconds, Hive's and Spark's old timestamps would overflow outside the years 1677 to 2262.
  arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  const auto source =
      IsS3(file.path) && file.bytes <= kRemoteReadBytes
          ? std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(io.Read(file.path)))
          : io.Open(file.path);
  parquet::arrow::FileReaderBuilder builder;
  if (const arrow::Status status = builder.Open(source, properties); !status.ok()) {
    throw Error(status.IsIOError() && IsS3(file.path) ? kStorage : kCorrupt, "cannot read {}: {}", file.path,
                status.message());
  }
  file_ = Unwrap(builder.memory_pool(arrow::system_memory_pool())->properties(arrow_properties)->Build());

  const auto footer = file_->parquet_reader()->metadata();
  std::vector<int> leaves;
  for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
    const parquet::schema::Node& column = *footer->schema()->GetColumnRoot(leaf);
    if (projection_.Needs(column.field_id(), column.name())) leaves.push_back(leaf);
  }
  std::vector<int> row_groups(footer->num_row_groups());
  std::iota(row_groups.begin(), row_groups.end(), 0);
  int64_t largest_group = 1;
  for (const int group : row_groups) {
    const auto chunks = footer->RowGroup(group);
    int64_t bytes = 0;
    for (const int leaf : leaves) bytes += chunks->ColumnChunk(leaf)->total_uncompressed_size();
    largest_group = std::max(largest_group, bytes);
    most_rows_ = std::min(most_rows_, RowsThatFit(chunks->num_rows(), bytes));
  }
  // A dictionary hides how large the rows are, so a first few are read to find out.
  file_->set_batch_size(leaves.empty() ? most_rows_ : std::min(most_rows_, RowsThatFit(1, largest_group)));
  batches_ = Unwrap(file_->GetRecordBatchReader(row_groups, leaves));
}

ParquetReader::~ParquetReader() = default;

std::shared_ptr<arrow::RecordBatch> ParquetReader::Next() {
  const auto batch = Unwrap(batches_->Next());
  if (!batch) return nullptr;
  file_->set_batch_size(
      std::min(most_rows_, RowsThatFit(batch->num_rows(), arrow::util::TotalBufferSize(*batch))));
  return projection_.Apply(*batch);
}

}  // namespace lakepipe::iceberg

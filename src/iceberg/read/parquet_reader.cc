#include "iceberg/read/parquet_reader.h"

#include <arrow/io/memory.h>
#include <arrow/memory_pool.h>
#include <arrow/util/byte_size.h>
#include <parquet/file_reader.h>

#include "base/arrow/status.h"
#include "base/limits.h"
#include "iceberg/io/object_uri.h"

namespace lakepipe::iceberg {
namespace {

// Each read from an object store is a request, so they are few and large.
constexpr int64_t kRemoteReadBytes = 4 * limits::kMiB;

// Given that `rows` take `bytes`.
int64_t RowsThatFit(int64_t rows, int64_t bytes) {
  if (rows <= 0 || bytes < rows) return INT64_MAX;
  return std::max<int64_t>(ParquetReader::kBatchBytes / (bytes / rows), 1);
}

// Each span opens its columns anew, which costs more than reading across a short gap.
std::vector<RowSpan> SpansAround(const Positions& rows, int64_t first_position, int64_t count) {
  constexpr int64_t kLeastGap = 8192;
  std::vector<RowSpan> spans;
  for (const int64_t position : rows.Within(first_position, first_position + count)) {
    const int64_t row = position - first_position;
    if (spans.empty() || row - spans.back().end >= kLeastGap) spans.push_back({row, row});
    spans.back().end = row + 1;
  }
  return spans;
}

Error Unreadable(const std::string& path, const parquet::ParquetException& error) {
  const auto* failure = dynamic_cast<const parquet::ParquetStatusException*>(&error);
  const bool is_outage = failure != nullptr && failure->status().IsIOError() && IsRemote(path);
  return {is_outage ? kStorage : kCorrupt, "cannot read {}: {}", path, error.what()};
}

}  // namespace

ParquetReader::ParquetReader(FileIo& io, const DataFile& file, const Schema& wanted, int64_t batch_rows,
                             std::shared_ptr<const NameMapping> names, const PartitionSpec* spec,
                             const FilePart& part) try
    : path_(file.path),
      projection_(file, wanted, std::move(names), spec, part.takes_dictionaries),
      takes_dictionaries_(part.takes_dictionaries),
      most_rows_(batch_rows),
      properties_(std::make_unique<parquet::ReaderProperties>(arrow::system_memory_pool())) {
  if (file.format != "PARQUET" || file.key_metadata) {
    throw Error(kUnsupported, "{} is {}, and only plain Parquet can be read", file.path,
                file.key_metadata ? "encrypted" : file.format)
        .Hint("Rewrite it with the engine that added it");
  }
  properties_->enable_buffered_stream();
  if (IsRemote(file.path))
    properties_->set_buffer_size(std::min<int64_t>(
        kRemoteReadBytes, 8 * kRemoteReadBytes / std::max<int64_t>(std::ssize(wanted.fields), 1)));
  source_ = IsRemote(file.path) && file.bytes <= kRemoteReadBytes
                ? std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(io.Read(file.path)))
                : io.Open(file.path);
  file_ = parquet::ParquetFileReader::Open(source_, *properties_);
  const parquet::schema::GroupNode& root = *file_->metadata()->schema()->group_node();
  for (int column = 0; column < root.field_count(); ++column) {
    if (projection_.Needs(root.field(column)->field_id(), root.field(column)->name()))
      columns_.push_back(column);
  }
  ChooseRows(part);
} catch (const parquet::ParquetException& error) {
  throw Unreadable(file.path, error);
}

ParquetReader::~ParquetReader() = default;

void ParquetReader::ChooseRows(const FilePart& part) {
  const auto footer = file_->metadata();
  const parquet::SchemaDescriptor& schema = *footer->schema();
  std::vector<int> leaves;
  for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
    const parquet::schema::Node& column = *schema.GetColumnRoot(leaf);
    if (projection_.Needs(column.field_id(), column.name())) leaves.push_back(leaf);
  }
  int64_t largest_group = 1;
  int64_t rows_before = 0;
  for (int group = 0; group < footer->num_row_groups(); ++group) {
    const auto chunks = footer->RowGroup(group);
    const int64_t first_position = std::exchange(rows_before, rows_before + chunks->num_rows());
    if (chunks->num_rows() == 0) continue;
    const int64_t start = chunks->ColumnChunk(0)->data_page_offset();
    if (start < part.begin || start >= part.end) continue;
    const auto spans = part.rows != nullptr     ? SpansAround(*part.rows, first_position, chunks->num_rows())
                       : part.filter != nullptr ? SpansThatMayMatch(*file_, group, *part.filter)
                                                : std::vector<RowSpan>{{0, chunks->num_rows()}};
    for (const RowSpan& span : spans) stretches_.push_back({group, first_position, span});
    // Each span of a nested column would be read from the row group's start.
    const bool is_flat = leaves.size() == columns_.size();
    for (size_t i = 1; !is_flat && i < spans.size(); ++i) stretches_.pop_back();
    if (!spans.empty()) stretches_.back().rows.end = spans.back().end;

    int64_t bytes = 0;
    for (const int leaf : leaves) bytes += chunks->ColumnChunk(leaf)->total_uncompressed_size();
    largest_group = std::max(largest_group, bytes);
    most_rows_ = std::min(most_rows_, RowsThatFit(chunks->num_rows(), bytes));
  }
  // A dictionary hides how large the rows are, so a first few are read to find out.
  next_rows_ = leaves.empty() ? most_rows_ : std::min(most_rows_, RowsThatFit(1, largest_group));
}

std::shared_ptr<arrow::RecordBatch> ParquetReader::Next() try {
  if (stretches_.empty()) return nullptr;
  auto& [row_group, first_position, rows] = stretches_.front();
  if (!span_) span_.emplace(*file_, source_, *properties_, row_group, rows, columns_, takes_dictionaries_);
  const auto batch = span_->Read(std::min(next_rows_, rows.end - rows.begin));
  position_ = first_position + std::exchange(rows.begin, rows.begin + batch->num_rows());
  if (rows.begin == rows.end) {
    span_.reset();
    stretches_.pop_front();
  }
  next_rows_ = std::min(most_rows_, RowsThatFit(batch->num_rows(), arrow::util::TotalBufferSize(*batch)));
  return projection_.Apply(*batch);
} catch (const parquet::ParquetException& error) {
  throw Unreadable(path_, error);
}

}  // namespace lakepipe::iceberg

#include "iceberg/write/parquet_file.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/util.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/compression.h>
#include <parquet/arrow/writer.h>
#include <parquet/metadata.h>

#include <unordered_set>

#include "base/arrow/status.h"
#include "base/text.h"
#include "iceberg/io/lease.h"
#include "iceberg/spec/required_fields.h"
#include "iceberg/write/stored_form.h"

namespace lakepipe::iceberg {
namespace {

constexpr int64_t kSampleRows = 2048;
constexpr int64_t kDictionaryValues = 10'000;
// The most memory that a row group takes.
constexpr int64_t kRowGroupBytes = int64_t{32} << 20;
constexpr int64_t kPageBytes = int64_t{256} * 1024;
constexpr int64_t kUploadPartBytes = int64_t{10} << 20;

struct Codec {
  arrow::Compression::type type;
  int level;
};

Codec CodecOf(const Properties& properties) {
  const auto property = [&](const char* key, const char* fallback) {
    return properties.contains(key) ? Lower(properties.at(key)) : fallback;
  };
  static const std::map<std::string, arrow::Compression::type> kCodecs = {
      {"zstd", arrow::Compression::ZSTD},
      {"snappy", arrow::Compression::SNAPPY},
      {"gzip", arrow::Compression::GZIP},
      {"uncompressed", arrow::Compression::UNCOMPRESSED}};
  const std::string name = property("write.parquet.compression-codec", "zstd");
  if (!kCodecs.contains(name)) {
    throw Error(kInvalid, "write.parquet.compression-codec cannot be '{}'", Excerpt(name))
        .Hint("Use zstd, snappy, gzip or uncompressed");
  }
  const auto type = kCodecs.at(name);
  if (!arrow::util::Codec::SupportsCompressionLevel(type))
    return {type, arrow::util::kUseDefaultCompressionLevel};
  const int most = Unwrap(arrow::util::Codec::MaximumCompressionLevel(type));
  const int64_t level = ParseInteger(property("write.parquet.compression-level", "1")).value_or(0);
  if (level < 1 || level > most)
    throw Error(kInvalid, "write.parquet.compression-level must be 1 to {} for {}", most, name);
  return {type, static_cast<int>(level)};
}

// A dictionary pays only when values repeat. For the rest it costs a hash for each value and saves nothing.
bool RepeatsOften(const arrow::Array& array) {
  const int64_t rows = std::min(array.length(), kSampleRows);
  const int width = array.type()->byte_width();
  if (width <= 0 && !arrow::is_binary_like(array.type_id())) return true;
  std::unordered_set<std::string_view> distinct;
  int64_t present = 0;
  for (int64_t i = 0; i < rows; ++i) {
    if (array.IsNull(i)) continue;
    ++present;
    distinct.insert(
        width > 0 ? std::string_view(array.data()->GetValues<char>(1, (array.offset() + i) * width), width)
                  : static_cast<const arrow::BinaryArray&>(array).GetView(i));
  }
  // Drawing n of N equally likely values repeats about n * n / 2N times.
  const int64_t repeats = present - std::ssize(distinct);
  return present * present <= 2 * repeats * kDictionaryValues;
}

std::shared_ptr<parquet::WriterProperties> WriterProperties(const TableMetadata& table,
                                                            const arrow::RecordBatch& sample,
                                                            arrow::MemoryPool* pool) {
  const Codec codec = CodecOf(table.properties());
  // Off by default: Spark's vectorized reader in older Iceberg releases refuses this encoding.
  const bool delta = EqualsIgnoreCase(table.Property("write.parquet.delta-encoding-enabled"), "true");
  parquet::WriterProperties::Builder builder;
  builder.memory_pool(pool)->compression(codec.type)->compression_level(codec.level);
  builder.enable_store_decimal_as_integer()->data_pagesize(kPageBytes)->max_row_group_length(INT32_MAX);
  builder.write_batch_size(4096)->set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  for (int i = 0; i < sample.num_columns(); ++i) {
    const arrow::Array& column = *sample.column(i);
    if (RepeatsOften(column)) continue;
    builder.disable_dictionary(sample.column_name(i));
    if (delta && (arrow::is_integer(column.type_id()) || column.type_id() == arrow::Type::TIMESTAMP)) {
      builder.encoding(sample.column_name(i), parquet::Encoding::DELTA_BINARY_PACKED);
    }
  }
  return builder.build();
}

}  // namespace

void CheckParquetProperties(const Properties& properties) { CodecOf(properties); }

ParquetFile::ParquetFile(Table table, std::string path, const arrow::RecordBatch& sample,
                         int64_t target_bytes)
    : table_(std::move(table)),
      path_(std::move(path)),
      lease_(LeaseFile(path_)),
      pool_(std::make_unique<arrow::ProxyMemoryPool>(arrow::system_memory_pool())),
      row_group_bytes_(
          std::clamp(table_.metadata->IntegerProperty("write.parquet.row-group-size-bytes", kRowGroupBytes),
                     int64_t{1}, std::clamp(target_bytes, int64_t{1}, kRowGroupBytes))) {
  converts_ = std::ranges::any_of(table_.metadata->schema().fields, IsStoredOtherwise);
  auto properties = WriterProperties(*table_.metadata, sample, pool_.get());
  sink_ = table_.io->Create(path_);
  writer_ = Unwrap(parquet::arrow::FileWriter::Open(*AsStored(*sample.Slice(0, 0))->schema(), pool_.get(),
                                                    sink_, std::move(properties)));
  Check(writer_->NewBufferedRowGroup());
  empty_bytes_ = buffered_bytes();
}

ParquetFile::~ParquetFile() {
  // An upload that was not closed leaves nothing.
  if (!closed_ && !IsS3(path_)) table_.io->Discard(path_);
}

std::shared_ptr<arrow::RecordBatch> ParquetFile::AsStored(const arrow::RecordBatch& batch) const {
  arrow::ArrayDataVector columns = batch.column_data();
  if (HasRequiredNestedFields(table_.metadata->schema())) {
    if (const auto missing = FindMissingValues(batch); !missing.empty())
      throw Error(kBadValue, "{}", missing.begin()->second);
    for (int i = 0; i < batch.num_columns(); ++i)
      columns[i] = WithoutMeaninglessNulls(*columns[i], *batch.schema()->field(i));
  }
  auto stored = arrow::RecordBatch::Make(batch.schema(), batch.num_rows(), std::move(columns));
  for (int i = 0; converts_ && i < batch.num_columns(); ++i) {
    const Field* field = FindField(table_.metadata->schema().fields, FieldIdOf(*batch.schema()->field(i)));
    if (field == nullptr || !IsStoredOtherwise(*field)) continue;
    const auto column = arrow::MakeArray(InStoredForm(*stored->column(i), *field));
    stored = Unwrap(stored->SetColumn(i, batch.schema()->field(i)->WithType(column->type()), column));
  }
  return stored;
}

int64_t ParquetFile::held_bytes() const {
  return buffered_bytes() +
         (IsS3(path_) && written_bytes() > 0 ? std::min(2 * written_bytes(), kUploadPartBytes) : 0);
}

void ParquetFile::Write(const arrow::RecordBatch& batch) {
  if (buffered_bytes() - empty_bytes_ > row_group_bytes_) Check(writer_->NewBufferedRowGroup());
  CountNans(batch, nans_);
  Check(writer_->WriteRecordBatch(*AsStored(batch)));
}

int64_t ParquetFile::buffered_bytes() const { return pool_->bytes_allocated(); }
int64_t ParquetFile::written_bytes() const { return Unwrap(sink_->Tell()); }

DataFile ParquetFile::Close() {
  Check(writer_->Close());
  const parquet::FileMetaData& footer = *writer_->metadata();
  DataFile file{.path = path_,
                .records = footer.num_rows(),
                .bytes = written_bytes(),
                .columns = CollectMetrics(*table_.metadata, footer, nans_)};
  for (int group = 0; group < footer.num_row_groups(); ++group) {
    const auto first = footer.RowGroup(group)->ColumnChunk(0);
    file.split_offsets.push_back(first->has_dictionary_page() ? first->dictionary_page_offset()
                                                              : first->data_page_offset());
  }
  Check(sink_->Close());
  file.lease = lease_;
  closed_ = true;
  return file;
}

}  // namespace lakepipe::iceberg

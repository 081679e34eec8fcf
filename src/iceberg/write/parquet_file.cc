#include "iceberg/write/parquet_file.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/util.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/compression.h>
#include <parquet/arrow/schema.h>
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

// The most memory that a row group takes.
constexpr int64_t kRowGroupBytes = int64_t{32} << 20;
constexpr int64_t kPageBytes = int64_t{256} * 1024;
// Each column of each open file holds a few pages' worth of memory.
constexpr int64_t kPageBytesAmongMany = int64_t{64} * 1024;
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

// By their paths. A name with a dot in it can give two columns the same, and those are left out.
std::map<std::string, ColumnEncoding> ByPath(const arrow::Schema& schema,
                                             const std::vector<ColumnEncoding>& encodings) {
  std::shared_ptr<parquet::SchemaDescriptor> columns;
  Check(parquet::arrow::ToParquetSchema(&schema, *parquet::default_writer_properties(), &columns));
  std::map<std::string, ColumnEncoding> by_path;
  for (int i = 0; i < columns->num_columns(); ++i) {
    const auto [entry, is_new] =
        by_path.try_emplace(columns->Column(i)->path()->ToDotString(), encodings.at(i));
    if (!is_new) entry->second = {};
  }
  return by_path;
}

std::shared_ptr<parquet::WriterProperties> WriterProperties(const TableMetadata& table,
                                                            const arrow::Schema& schema,
                                                            const ParquetFile::Layout& layout,
                                                            arrow::MemoryPool* pool) {
  const Codec codec = CodecOf(table.properties());
  // Whoever raises the level wants the smallest files.
  const bool favours_speed = codec.type == arrow::Compression::ZSTD && codec.level == 1;
  // Off by default: Spark's vectorized reader in older Iceberg releases refuses this encoding.
  const bool delta = EqualsIgnoreCase(table.Property("write.parquet.delta-encoding-enabled"), "true");
  parquet::WriterProperties::Builder builder;
  builder.memory_pool(pool)->compression(codec.type)->compression_level(codec.level);
  builder.enable_store_decimal_as_integer()->max_row_group_length(INT32_MAX);
  builder.data_pagesize(layout.is_among_many ? kPageBytesAmongMany : kPageBytes);
  builder.write_batch_size(4096)->set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  for (const auto& [path, encoding] : ByPath(schema, layout.encodings)) {
    // No reader prunes by what lies in a list or a map.
    if (encoding.is_repeated) builder.disable_statistics(path);
    if (encoding.uses_dictionary) continue;
    builder.disable_dictionary(path);
    if (delta && encoding.is_integer) {
      builder.encoding(path, parquet::Encoding::DELTA_BINARY_PACKED);
    } else if (favours_speed && encoding.is_unmatchable) {
      builder.codec_options(path, EntropyOnlyZstd());
    }
  }
  return builder.build();
}

}  // namespace

void CheckParquetProperties(const Properties& properties) { CodecOf(properties); }

ParquetFile::ParquetFile(Table table, std::string path, const arrow::RecordBatch& sample,
                         const Layout& layout)
    : table_(std::move(table)),
      path_(std::move(path)),
      lease_(LeaseFile(path_)),
      pool_(std::make_unique<arrow::ProxyMemoryPool>(arrow::system_memory_pool())),
      most_row_group_bytes_(
          std::clamp(table_.metadata->IntegerProperty("write.parquet.row-group-size-bytes", kRowGroupBytes),
                     int64_t{1}, std::clamp(layout.target_bytes, int64_t{1}, kRowGroupBytes))) {
  converts_ = std::ranges::any_of(table_.metadata->schema().fields, IsStoredOtherwise);
  const auto schema = AsStored(*sample.Slice(0, 0))->schema();
  auto properties = WriterProperties(*table_.metadata, *schema, layout, pool_.get());
  sink_ = table_.io->Create(path_);
  writer_ = Unwrap(parquet::arrow::FileWriter::Open(*schema, pool_.get(), sink_, std::move(properties)));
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
  if (row_group_bytes() > most_row_group_bytes_) EndRowGroup();
  CountNans(batch, nans_);
  Check(writer_->WriteRecordBatch(*AsStored(batch)));
}

void ParquetFile::EndRowGroup() { Check(writer_->NewBufferedRowGroup()); }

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

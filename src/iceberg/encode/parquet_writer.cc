#include "iceberg/encode/parquet_writer.h"

#include <arrow/array/data.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <parquet/arrow/schema.h>
#include <parquet/exception.h>
#include <parquet/file_writer.h>

#include "base/arrow/status.h"

namespace lakepipe::iceberg {
namespace {

// A page ends only between so many rows.
constexpr size_t kRowsPerStep = 4096;

// The library throws what the sink returns.
template <typename Work>
void WithOurErrors(const Work& work) try {
  work();
} catch (const parquet::ParquetStatusException& failure) {
  Check(failure.status());
}

}  // namespace

ParquetWriter::ParquetWriter(std::shared_ptr<arrow::Schema> schema,
                             std::shared_ptr<arrow::io::OutputStream> sink, const PageSettings& settings)
    : schema_(std::move(schema)), sink_(std::move(sink)), settings_(settings) {
  const auto properties = parquet::WriterProperties::Builder()
                              .compression(settings.codec.type)
                              ->enable_store_decimal_as_integer()
                              ->build();
  Check(parquet::arrow::ToParquetSchema(schema_.get(), *properties, &columns_));
  footer_ = parquet::FileMetaDataBuilder::Make(columns_.get(), properties);
  page_index_ = parquet::PageIndexBuilder::Make(columns_.get());
  auto& lessons = settings_.lessons->columns;
  while (std::ssize(lessons) < columns_->num_columns()) lessons.emplace_back();
  for (int leaf = 0; leaf < columns_->num_columns(); ++leaf) histories_.push_back({lessons[leaf]});
  Check(sink_->Write(parquet::kParquetMagic, sizeof parquet::kParquetMagic));
}

void ParquetWriter::Write(const PickedRows& rows, std::span<const int32_t> chosen) {
  chunks_.reserve(histories_.size());
  for (auto leaf = static_cast<int>(chunks_.size()); leaf < columns_->num_columns(); ++leaf)
    chunks_.emplace_back(*columns_->Column(leaf), settings_, compressor_, histories_[leaf]);
  for (size_t first = 0; first < chosen.size(); first += kRowsPerStep) {
    const auto step = chosen.subspan(first, std::min(kRowsPerStep, chosen.size() - first));
    size_t leaf = 0;
    const Shredder::TakeLeaf append = [&](const arrow::ArrayData& values, const Slots& slots) {
      chunks_.at(leaf++).Append(values, slots, std::ssize(step));
    };
    for (int column = 0; column < schema_->num_fields(); ++column) {
      const auto& [values, picks] = rows.columns.at(column);
      shredder_.Shred(*schema_->field(column), *values, picks ? picks->GetValues<int32_t>(1) : nullptr, step,
                      append);
    }
  }
  rows_ += std::ssize(chosen);
  memory_bytes_ = 0;
  for (const ColumnChunk& chunk : chunks_) memory_bytes_ += chunk.memory_bytes();
}

void ParquetWriter::EndRowGroup() {
  if (rows_ == 0) return;
  WithOurErrors([&] {
    parquet::RowGroupMetaDataBuilder& group = *footer_->AppendRowGroup();
    page_index_->AppendRowGroup();
    int64_t bytes = 0;
    for (int leaf = 0; ColumnChunk& chunk : chunks_) {
      parquet::ColumnChunkMetaDataBuilder& metadata = *group.NextColumnChunk();
      // The ordinals, the encryptors and the checksums are not used.
      const auto pages = parquet::PageWriter::Open(
          sink_, settings_.codec.type, &metadata, -1, -1, arrow::system_memory_pool(), false, nullptr,
          nullptr, false, page_index_->GetColumnIndexBuilder(leaf), page_index_->GetOffsetIndexBuilder(leaf),
          arrow::util::CodecOptions(settings_.codec.level));
      bytes += chunk.WriteTo(*pages, metadata);
      ++leaf;
    }
    group.set_num_rows(rows_);
    group.Finish(bytes);
  });
  chunks_.clear();
  rows_ = memory_bytes_ = 0;
}

std::unique_ptr<parquet::FileMetaData> ParquetWriter::Finish() {
  EndRowGroup();
  std::unique_ptr<parquet::FileMetaData> footer;
  WithOurErrors([&] {
    page_index_->Finish();
    const auto [column_indexes, offset_indexes] = page_index_->WriteTo(sink_.get());
    footer_->SetIndexLocations(parquet::IndexKind::kColumnIndex, column_indexes);
    footer_->SetIndexLocations(parquet::IndexKind::kOffsetIndex, offset_indexes);
    footer = footer_->Finish();
    parquet::WriteFileMetaData(*footer, sink_.get());
  });
  return footer;
}

std::map<int, int64_t> ParquetWriter::nans() const {
  std::map<int, int64_t> counts;
  for (int leaf = 0; leaf < columns_->num_columns(); ++leaf) {
    const parquet::ColumnDescriptor& column = *columns_->Column(leaf);
    const bool is_real =
        column.physical_type() == parquet::Type::FLOAT || column.physical_type() == parquet::Type::DOUBLE;
    if (is_real && column.max_repetition_level() == 0)
      counts[column.schema_node()->field_id()] = histories_[leaf].nans;
  }
  return counts;
}

}  // namespace lakepipe::iceberg

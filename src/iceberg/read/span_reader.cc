#include "iceberg/read/span_reader.h"

#include <arrow/array/concatenate.h>
#include <arrow/chunked_array.h>
#include <parquet/arrow/reader.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/page_index.h>

#include <algorithm>

#include "base/arrow/status.h"

namespace lakepipe::iceberg {
namespace {

constexpr int64_t kRowsPerSkip = 2048;
constexpr int64_t kSmallDictionaryBytes = 8192;

// A column's dictionary, if it has one, and then its data from some page on.
class LaterPages final : public parquet::PageReader {
 public:
  LaterPages(std::unique_ptr<PageReader> dictionary, std::unique_ptr<PageReader> data)
      : dictionary_(std::move(dictionary)), data_(std::move(data)) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    const bool is_first = !std::exchange(has_begun_, true);
    return is_first && dictionary_ ? dictionary_->NextPage() : data_->NextPage();
  }
  void set_max_page_header_size(uint32_t size) override { data_->set_max_page_header_size(size); }

 private:
  std::unique_ptr<PageReader> dictionary_;
  std::unique_ptr<PageReader> data_;
  bool has_begun_ = false;
};

// Where the pages that are wanted of one column lie in the file.
struct PageBytes {
  int64_t dictionary_end = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

struct SpanPlace {
  std::shared_ptr<parquet::RowGroupReader> row_group;
  std::shared_ptr<arrow::io::RandomAccessFile> source;
  parquet::ReaderProperties properties;
  std::map<int, PageBytes> pages;  // By leaf. The others are read from their start.
};

class SpanRowGroup final : public parquet::RowGroupReader::Contents {
 public:
  explicit SpanRowGroup(SpanPlace& place) : place_(place) {}

  std::unique_ptr<parquet::PageReader> GetColumnPageReader(int leaf) override {
    if (!place_.pages.contains(leaf)) return place_.row_group->GetColumnPageReader(leaf);
    const auto chunk = metadata()->ColumnChunk(leaf);
    const auto open = [&](int64_t begin, int64_t end) {
      return parquet::PageReader::Open(place_.properties.GetStream(place_.source, begin, end - begin),
                                       chunk->num_values(), chunk->compression(), place_.properties,
                                       *metadata()->schema()->Column(leaf));
    };
    const PageBytes& pages = place_.pages.at(leaf);
    const bool names_dictionary = chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0;
    const int64_t start = names_dictionary ? chunk->dictionary_page_offset() : chunk->data_page_offset();
    return std::make_unique<LaterPages>(
        start < pages.dictionary_end ? open(start, pages.dictionary_end) : nullptr,
        open(pages.begin, pages.end));
  }
  const parquet::RowGroupMetaData* metadata() const override { return place_.row_group->metadata(); }
  const parquet::ReaderProperties* properties() const override { return &place_.properties; }

 private:
  SpanPlace& place_;
};

// The file as the decoder sees it: one row group, which lacks the pages outside the span.
class SpanFile final : public parquet::ParquetFileReader::Contents {
 public:
  SpanFile(parquet::ParquetFileReader& file, int row_group, SpanPlace place)
      : file_(file), footer_(file.metadata()->Subset({row_group})), place_(std::move(place)) {}

  void Close() override {}
  std::shared_ptr<parquet::RowGroupReader> GetRowGroup(int) override {
    return std::make_shared<parquet::RowGroupReader>(std::make_unique<SpanRowGroup>(place_));
  }
  std::shared_ptr<parquet::FileMetaData> metadata() const override { return footer_; }
  std::shared_ptr<parquet::PageIndexReader> GetPageIndexReader() override {
    return file_.GetPageIndexReader();
  }
  parquet::BloomFilterReader& GetBloomFilterReader() override { return file_.GetBloomFilterReader(); }

 private:
  parquet::ParquetFileReader& file_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  SpanPlace place_;
};

// Returns the row at which each column's pages then start. A nested column's leaves have their pages at
// different rows, so it is read from the start.
std::map<int, int64_t> ChoosePages(parquet::ParquetFileReader& file, int row_group, RowSpan span,
                                   const std::vector<int>& columns, SpanPlace& place) {
  const parquet::RowGroupMetaData& chunks = *place.row_group->metadata();
  const bool is_whole = span.end - span.begin == chunks.num_rows();
  const auto indexes = is_whole ? nullptr : file.GetPageIndexReader()->RowGroup(row_group);
  std::map<int, int64_t> first_rows;
  for (const int column : columns) {
    const parquet::schema::Node& node = *chunks.schema()->group_node()->field(column);
    const int leaf = indexes && node.is_primitive() ? chunks.schema()->ColumnIndex(node) : -1;
    if (leaf < 0 || !chunks.ColumnChunk(leaf)->GetOffsetIndexLocation()) continue;
    const auto index = indexes->GetOffsetIndex(leaf);
    const std::vector<parquet::PageLocation>& pages = index->page_locations();
    if (pages.empty() || pages[0].first_row_index != 0) continue;
    const auto page_of = [&](int64_t row) {
      return *std::prev(std::ranges::upper_bound(pages, row, {}, &parquet::PageLocation::first_row_index));
    };
    const parquet::PageLocation first = page_of(span.begin);
    const parquet::PageLocation last = page_of(span.end - 1);
    place.pages[leaf] = {pages[0].offset, first.offset, last.offset + last.compressed_page_size};
    first_rows[column] = first.first_row_index;
  }
  return first_rows;
}

// At the top level, and all in one small dictionary.
bool HasFewStrings(const parquet::RowGroupMetaData& chunks, int leaf) {
  const parquet::ColumnDescriptor& column = *chunks.schema()->Column(leaf);
  if (!column.logical_type()->is_string() || !chunks.schema()->GetColumnRoot(leaf)->is_primitive())
    return false;
  const auto chunk = chunks.ColumnChunk(leaf);
  const auto is_plain = [](const parquet::PageEncodingStats& pages) {
    return pages.page_type != parquet::PageType::DICTIONARY_PAGE &&
           pages.encoding != parquet::Encoding::RLE_DICTIONARY &&
           pages.encoding != parquet::Encoding::PLAIN_DICTIONARY;
  };
  return chunk->has_dictionary_page() &&
         chunk->data_page_offset() - chunk->dictionary_page_offset() <= kSmallDictionaryBytes &&
         !chunk->encoding_stats().empty() && std::ranges::none_of(chunk->encoding_stats(), is_plain);
}

std::shared_ptr<arrow::Array> ReadRows(parquet::arrow::ColumnReader& column, int64_t rows) {
  std::shared_ptr<arrow::ChunkedArray> read;
  Check(column.NextBatch(rows, &read));
  if (read->length() != rows) throw Error(kCorrupt, "a Parquet column has fewer rows than its row group");
  return read->num_chunks() == 1 ? read->chunk(0)
                                 : Unwrap(arrow::Concatenate(read->chunks(), arrow::system_memory_pool()));
}

}  // namespace

SpanReader::SpanReader(parquet::ParquetFileReader& file, std::shared_ptr<arrow::io::RandomAccessFile> source,
                       const parquet::ReaderProperties& properties, int row_group, RowSpan span,
                       const std::vector<int>& columns, bool takes_dictionaries) {
  SpanPlace place{file.RowGroup(row_group), std::move(source), properties};
  std::map<int, int64_t> first_rows = ChoosePages(file, row_group, span, columns, place);
  parquet::ArrowReaderProperties decoding(/*use_threads=*/false);
  for (int leaf = 0; takes_dictionaries && leaf < file.metadata()->num_columns(); ++leaf)
    decoding.set_read_dictionary(leaf, HasFewStrings(*place.row_group->metadata(), leaf));
  auto span_file = std::make_unique<parquet::ParquetFileReader>();
  span_file->Open(std::make_unique<SpanFile>(file, row_group, std::move(place)));
  decoding.set_pre_buffer(false);
  // As nanoseconds, Hive's and Spark's old timestamps would overflow outside the years 1677 to 2262.
  decoding.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  decoder_ =
      Unwrap(parquet::arrow::FileReader::Make(arrow::system_memory_pool(), std::move(span_file), decoding));

  std::shared_ptr<arrow::Schema> stored;
  Check(decoder_->GetSchema(&stored));
  arrow::FieldVector fields;
  for (const int column : columns) {
    fields.push_back(stored->field(column));
    Check(decoder_->GetColumn(column, &columns_.emplace_back()));
    for (int64_t row = first_rows[column]; row < span.begin; row += kRowsPerSkip)
      ReadRows(*columns_.back(), std::min(kRowsPerSkip, span.begin - row));
  }
  schema_ = arrow::schema(std::move(fields));
}

SpanReader::~SpanReader() = default;

std::shared_ptr<arrow::RecordBatch> SpanReader::Read(int64_t rows) {
  arrow::ArrayVector arrays;
  for (const auto& column : columns_) arrays.push_back(ReadRows(*column, rows));
  return arrow::RecordBatch::Make(schema_, rows, std::move(arrays));
}

}  // namespace lakepipe::iceberg

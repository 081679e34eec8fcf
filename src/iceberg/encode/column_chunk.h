#pragma once

#include <parquet/column_page.h>
#include <parquet/column_writer.h>

#include "iceberg/encode/dictionary.h"
#include "iceberg/encode/page_compressor.h"
#include "iceberg/encode/shredder.h"

namespace lakepipe::iceberg {

struct PageSettings {
  PageCodec codec;
  bool uses_deltas = false;  // For integers that need no dictionary.
  // Other files are open beside it, so pages and dictionaries stay small.
  bool is_among_many = false;
  std::shared_ptr<CompressionLessons> lessons = std::make_shared<CompressionLessons>();
};

// What one chunk of a column leaves to the next.
struct ColumnHistory {
  CompressionLessons::Column& lessons;
  bool repeats = true;  // Often enough for a dictionary.
  int64_t nans = 0;     // Counted outside lists and maps.
};

// One column of the row group in memory, as compressed pages. It begins with a dictionary, and gives that up
// if values do not repeat. Not thread-safe.
class ColumnChunk {
 public:
  // The references must outlive it.
  ColumnChunk(const parquet::ColumnDescriptor& column, const PageSettings& settings,
              PageCompressor& compressor, ColumnHistory& history);

  void Append(const arrow::ArrayData& values, const Slots& slots, int64_t rows);
  // Returns the bytes before compression.
  int64_t WriteTo(parquet::PageWriter& writer, parquet::ColumnChunkMetaDataBuilder& metadata);
  int64_t memory_bytes() const;

 private:
  // Whole rows of some Slots.
  struct Piece {
    struct Size {
      size_t slots = 0;
      size_t values = 0;
      int64_t rows = 0;
    };

    Piece TakeFirst(const Size& size);

    std::span<const uint16_t> definitions;
    std::span<const uint16_t> repetitions;
    std::span<const int32_t> indexes;
    int64_t rows = 0;
  };

  void Append(const arrow::ArrayData& values, const Piece& piece);
  void AppendValues(const arrow::ArrayData& values, std::span<const int32_t> indexes);
  // `value_at` gives the bytes of the value with that index, which are good until its next call.
  template <typename ValueAt>
  void AppendEach(std::span<const int32_t> indexes, const char* slack_end, const ValueAt& value_at);
  // Dictionary::kUnknown if it is time to give the dictionary up.
  int AddToDictionary(const Dictionary::Key& key, std::string_view value, size_t values_in_page);
  // Also for the page in hand.
  void GiveUpDictionary();
  void EndPage();
  std::shared_ptr<parquet::Statistics> PageStatistics();
  void AppendCodes(std::string& page) const;

  const parquet::ColumnDescriptor& column_;
  const PageSettings& settings_;
  PageCompressor& compressor_;
  ColumnHistory& history_;
  bool has_lengths_;
  bool uses_dictionary_;
  bool has_coded_pages_ = false;
  Dictionary dictionary_{has_lengths_};
  std::shared_ptr<parquet::Statistics> statistics_;
  std::vector<parquet::DataPageV1> pages_;
  int64_t pages_bytes_ = 0;

  // The page in hand.
  int64_t first_row_ = 0;
  int64_t rows_ = 0;
  int64_t slots_ = 0;
  int64_t values_ = 0;
  std::vector<uint16_t> definitions_;
  std::vector<uint16_t> repetitions_;
  std::vector<uint16_t> codes_;
  size_t coded_bytes_ = 0;  // Of the values that they stand for.
  std::string plain_;
};

}  // namespace lakepipe::iceberg

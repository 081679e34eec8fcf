#include "iceberg/encode/column_chunk.h"

#include <arrow/array/data.h>
#include <arrow/memory_pool.h>
#include <arrow/util/bit_util.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "iceberg/encode/hybrid.h"
#include "iceberg/encode/plain_values.h"

namespace lakepipe::iceberg {
namespace {

constexpr size_t kPageBytes = size_t{1} << 20;
constexpr size_t kMostCodedBytes = 4 * kPageBytes;
constexpr int64_t kPageSlots = 20'000;
constexpr int kSmallerAmongMany = 8;
constexpr size_t kLongestBound = 4096;
// A dictionary is judged when it has so many values. Drawing n of N equally likely ones repeats about n * n /
// 2N times, so these repeats stand for 30,000 values, and for 10,000.
constexpr int kTrialValues = 2000;
constexpr size_t kLeastRepeats = 70;
constexpr size_t kLeastRepeatsAmongMany = 200;

void AppendLevels(std::span<const uint16_t> levels, int highest, std::string& page) {
  if (highest == 0) return;
  const size_t start = page.size();
  page.append(sizeof(uint32_t), '\0');
  AppendHybrid(levels, std::bit_width(static_cast<unsigned>(highest)), page);
  const auto size = static_cast<uint32_t>(page.size() - start - sizeof(uint32_t));
  std::memcpy(&page[start], &size, sizeof size);
}

parquet::EncodedStatistics Encoded(parquet::Statistics& statistics) {
  parquet::EncodedStatistics encoded = statistics.Encode();
  encoded.ApplyStatSizeLimits(kLongestBound);
  encoded.set_is_signed(statistics.descr()->sort_order() == parquet::SortOrder::SIGNED);
  return encoded;
}

size_t WidthOf(const parquet::ColumnDescriptor& column) {
  const bool is_fixed = column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY;
  return is_fixed ? column.type_length() : parquet::GetTypeByteSize(column.physical_type());
}

}  // namespace

ColumnChunk::ColumnChunk(const parquet::ColumnDescriptor& column, const PageSettings& settings,
                         PageCompressor& compressor, ColumnHistory& history)
    : column_(column),
      settings_(settings),
      compressor_(compressor),
      history_(history),
      has_lengths_(column.physical_type() == parquet::Type::BYTE_ARRAY),
      uses_dictionary_(history.repeats && column.physical_type() != parquet::Type::BOOLEAN) {
  // No reader prunes by what lies in a list or a map.
  if (column.max_repetition_level() == 0 && column.sort_order() != parquet::SortOrder::UNKNOWN)
    statistics_ = parquet::Statistics::Make(&column, arrow::system_memory_pool());
}

void ColumnChunk::Append(const arrow::ArrayData& values, const Slots& slots, int64_t rows) {
  const auto* offsets = has_lengths_ && !slots.indexes.empty() ? values.GetValues<int32_t>(1) : nullptr;
  Piece piece{slots.definitions, slots.repetitions, slots.indexes, rows};
  if (offsets == nullptr || std::cmp_less_equal(offsets[values.length] - offsets[0], kPageBytes))
    return Append(values, piece);
  // Large values are spread over pages, since a reader must hold a whole one.
  Piece::Size size;
  size_t bytes = 0;
  while (size.slots < piece.definitions.size()) {
    const bool starts_row = piece.repetitions.empty() || piece.repetitions[size.slots] == 0;
    if (starts_row && bytes >= kPageBytes) {
      Append(values, piece.TakeFirst(std::exchange(size, {})));
      bytes = 0;
    }
    size.rows += starts_row ? 1 : 0;
    if (piece.definitions[size.slots++] != Slots::kPresent) continue;
    const int32_t index = piece.indexes[size.values++];
    bytes += offsets[index + 1] - offsets[index];
  }
  Append(values, piece);
}

ColumnChunk::Piece ColumnChunk::Piece::TakeFirst(const Size& size) {
  const size_t repeated = repetitions.empty() ? 0 : size.slots;
  const Piece first{definitions.first(size.slots), repetitions.first(repeated), indexes.first(size.values),
                    size.rows};
  *this = {definitions.subspan(size.slots), repetitions.subspan(repeated), indexes.subspan(size.values),
           rows - size.rows};
  return first;
}

void ColumnChunk::Append(const arrow::ArrayData& values, const Piece& piece) {
  if (const auto highest = static_cast<uint16_t>(column_.max_definition_level()); highest > 0) {
    definitions_.insert(definitions_.end(), piece.definitions.begin(), piece.definitions.end());
    for (uint16_t& level : std::span(definitions_).subspan(slots_)) level = std::min(level, highest);
  }
  repetitions_.insert(repetitions_.end(), piece.repetitions.begin(), piece.repetitions.end());
  if (!piece.indexes.empty()) AppendValues(values, piece.indexes);
  rows_ += piece.rows;
  slots_ += std::ssize(piece.definitions);
  values_ += std::ssize(piece.indexes);
  const int divisor = settings_.is_among_many ? kSmallerAmongMany : 1;
  // The codes may yet have to be spelt out.
  const bool is_full = plain_.size() >= kPageBytes / divisor || coded_bytes_ >= kMostCodedBytes;
  if (is_full || slots_ >= kPageSlots) EndPage();
}

void ColumnChunk::AppendValues(const arrow::ArrayData& values, std::span<const int32_t> indexes) {
  if (has_lengths_) {
    const auto* offsets = values.GetValues<int32_t>(1);
    const std::string_view bytes = values.buffers[2] ? std::string_view(*values.buffers[2]) : "";
    return AppendEach(indexes, bytes.end(), [&](int32_t index) {
      return std::string_view(bytes.data() + offsets[index], bytes.data() + offsets[index + 1]);
    });
  }
  const size_t width = WidthOf(column_);
  const auto* bytes = values.buffers[1]->data_as<char>();
  std::array<char, Dictionary::kShortBytes> converted{};
  if (values.type->id() == arrow::Type::BOOL) {
    return AppendEach(indexes, nullptr, [&](int32_t index) {
      converted[0] = arrow::bit_util::GetBit(values.buffers[1]->data(), values.offset + index) ? 1 : 0;
      return std::string_view(converted.data(), 1);
    });
  }
  if (values.type->id() == arrow::Type::DECIMAL128) {
    // Its low bytes, which in a byte array are big-endian.
    const bool is_reversed = column_.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY;
    return AppendEach(indexes, nullptr, [&](int32_t index) {
      std::memcpy(converted.data(), bytes + (values.offset + index) * converted.size(), converted.size());
      if (is_reversed) std::reverse(converted.begin(), converted.begin() + width);
      return std::string_view(converted.data(), width);
    });
  }
  if (std::cmp_not_equal(values.type->byte_width(), width))
    throw Error(kInternal, "the Parquet column {} cannot hold {}", column_.name(), values.type->ToString());
  const auto of_width = [&](auto size) {
    AppendEach(indexes, nullptr,
               [&](int32_t index) { return std::string_view(bytes + (values.offset + index) * size, size); });
  };
  width == 8   ? of_width(std::integral_constant<size_t, 8>())
  : width == 4 ? of_width(std::integral_constant<size_t, 4>())
               : of_width(width);
}

template <typename ValueAt>
[[gnu::flatten]] void ColumnChunk::AppendEach(std::span<const int32_t> indexes, const char* slack_end,
                                              const ValueAt& value_at) {
  if (uses_dictionary_) {
    size_t count = codes_.size();
    codes_.resize(count + indexes.size());
    for (; !indexes.empty(); indexes = indexes.subspan(1)) {
      const std::string_view value = value_at(indexes[0]);
      const auto key = Dictionary::KeyOf(
          value,
          slack_end != nullptr && std::cmp_greater_equal(slack_end - value.data(), Dictionary::kShortBytes));
      int code = dictionary_.Find(key, value);
      if (code == Dictionary::kUnknown && (code = AddToDictionary(key, value, count)) == Dictionary::kUnknown)
        break;
      codes_[count++] = static_cast<uint16_t>(code);
      coded_bytes_ += value.size();
    }
    if (indexes.empty()) return;
    codes_.resize(count);
    GiveUpDictionary();
  }
  const size_t length_bytes = slack_end != nullptr ? sizeof(uint32_t) : 0;
  size_t size = plain_.size() + indexes.size() * length_bytes;
  for (const int32_t index : indexes) size += value_at(index).size();
  plain_.resize_and_overwrite(size, [&, start = plain_.size()](char* bytes, size_t) {
    for (char* next = bytes + start; const int32_t index : indexes) {
      const std::string_view value = value_at(index);
      const auto length = static_cast<uint32_t>(value.size());
      if (length_bytes > 0) std::memcpy(next, &length, sizeof length);
      std::memcpy(next + length_bytes, value.data(), value.size());
      next += length_bytes + value.size();
    }
    return size;
  });
}

[[gnu::noinline]] int ColumnChunk::AddToDictionary(const Dictionary::Key& key, std::string_view value,
                                                   size_t values_in_page) {
  const size_t least_repeats = settings_.is_among_many ? kLeastRepeatsAmongMany : kLeastRepeats;
  const bool fails_trial =
      pages_.empty() && dictionary_.size() == kTrialValues && values_in_page < kTrialValues + least_repeats;
  if (!fails_trial && dictionary_.HasRoomFor(value)) return dictionary_.Add(key, value);
  history_.repeats = false;
  return Dictionary::kUnknown;
}

[[gnu::noinline]] void ColumnChunk::GiveUpDictionary() {
  uses_dictionary_ = false;
  for (const uint16_t code : codes_) AppendPlain(dictionary_.ValueOf(code), has_lengths_, plain_);
  codes_ = std::vector<uint16_t>();
  if (!has_coded_pages_) dictionary_ = Dictionary(has_lengths_);
}

std::shared_ptr<parquet::Statistics> ColumnChunk::PageStatistics() {
  auto statistics = parquet::Statistics::Make(&column_, arrow::system_memory_pool());
  if (!uses_dictionary_) {
    history_.nans += UpdateStatistics(*statistics, plain_, slots_ - values_);
    return statistics;
  }
  std::vector<uint8_t> is_used(dictionary_.size());
  for (const uint16_t code : codes_) is_used[code] = 1;
  std::string values;
  for (int code = 0; code < dictionary_.size(); ++code) {
    if (is_used[code] != 0) AppendPlain(dictionary_.ValueOf(code), has_lengths_, values);
  }
  if (UpdateStatistics(*statistics, values, slots_ - values_) == 0) return statistics;
  // Each NaN counts, and not each distinct one.
  values.clear();
  for (const uint16_t code : codes_) AppendPlain(dictionary_.ValueOf(code), has_lengths_, values);
  history_.nans += UpdateStatistics(*statistics, values, 0);
  return statistics;
}

void ColumnChunk::AppendCodes(std::string& page) const {
  unsigned bit_width = std::bit_width(static_cast<unsigned>(std::max(dictionary_.size() - 1, 1)));
  // A compressor sees which codes are common only if none straddles two bytes.
  if (compressor_.is_on() && bit_width < 8) bit_width = std::bit_ceil(bit_width);
  page += static_cast<char>(bit_width);
  AppendHybrid(codes_, static_cast<int>(bit_width), page);
}

void ColumnChunk::EndPage() {
  if (slots_ == 0) return;
  parquet::EncodedStatistics encoded;
  if (statistics_) {
    const auto statistics = PageStatistics();
    MergeStatistics(*statistics_, *statistics);
    // A copy, since a bound that was dropped for its length still holds its memory.
    const parquet::EncodedStatistics with_room = Encoded(*statistics);
    encoded = with_room;
  }
  const bool is_integer =
      column_.physical_type() == parquet::Type::INT32 || column_.physical_type() == parquet::Type::INT64;
  const auto encoding = uses_dictionary_                      ? parquet::Encoding::RLE_DICTIONARY
                        : settings_.uses_deltas && is_integer ? parquet::Encoding::DELTA_BINARY_PACKED
                                                              : parquet::Encoding::PLAIN;
  std::string page;
  AppendLevels(repetitions_, column_.max_repetition_level(), page);
  AppendLevels(definitions_, column_.max_definition_level(), page);
  uses_dictionary_ ? AppendCodes(page) : AppendEncoded(column_, encoding, plain_, page);
  if (page.size() > INT32_MAX / 2 || slots_ > INT32_MAX)
    throw Error(kLimitExceeded, "a few rows of the column {} take more than 1 GiB", column_.name());
  const auto compressed =
      compressor_.Compress(page, uses_dictionary_ ? history_.lessons.in_codes : history_.lessons.in_values);
  pages_.emplace_back(compressed, static_cast<int32_t>(slots_), encoding, parquet::Encoding::RLE,
                      parquet::Encoding::RLE, std::ssize(page), std::move(encoded), first_row_);
  pages_bytes_ += compressed->size();
  has_coded_pages_ |= uses_dictionary_;
  first_row_ = rows_;
  slots_ = values_ = 0;
  coded_bytes_ = 0;
  definitions_.clear();
  repetitions_.clear();
  codes_.clear();
  plain_.clear();
  if (plain_.capacity() > 3 * kPageBytes) plain_.shrink_to_fit();
}

int64_t ColumnChunk::WriteTo(parquet::PageWriter& writer, parquet::ColumnChunkMetaDataBuilder& metadata) {
  // In a chunk of one page, what it has saved is known.
  if (uses_dictionary_ && pages_.empty() && 2 * dictionary_.size() > values_) GiveUpDictionary();
  EndPage();
  int64_t bytes = 0;
  if (has_coded_pages_) {
    bytes += writer.WriteDictionaryPage(
        {std::make_shared<arrow::Buffer>(dictionary_.page()), dictionary_.size(), parquet::Encoding::PLAIN});
  }
  for (const parquet::DataPageV1& page : pages_) bytes += writer.WriteDataPage(page);
  if (statistics_) metadata.SetStatistics(Encoded(*statistics_));
  writer.Close(has_coded_pages_, has_coded_pages_ && !uses_dictionary_);
  return bytes;
}

int64_t ColumnChunk::memory_bytes() const {
  const size_t numbers = definitions_.capacity() + repetitions_.capacity() + codes_.capacity();
  return pages_bytes_ +
         static_cast<int64_t>(dictionary_.memory_bytes() + plain_.capacity() + numbers * sizeof(uint16_t));
}

}  // namespace lakepipe::iceberg

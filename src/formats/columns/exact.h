#pragma once

#include "formats/columns/row_builder.h"
#include "formats/message_decoder.h"

namespace lakepipe::formats {

// Converts values for a declared column. Unlike a cast, it neither rounds nor guesses. Not thread-safe.
class ExactConverter {
 public:
  ExactConverter(const MessageFormat& format, const TimeZone& zone, Problem& problem)
      : epoch_digits_(format.epoch_digits),
        follows_schema_(format.follows_schema),
        zone_(zone),
        problem_(problem) {}

  // Adds a value that is not absent() to a column that is not nested.
  bool Add(const JsonValue& value, ColumnBuilder& column);

  // For values whose type a writer's schema gives, into any column.
  [[gnu::always_inline]] bool AddInteger(int64_t value, ColumnBuilder& column) {
    if (!Is(column, ScalarType::kInteger) ||
        (column.type().scalar.precision < 64 &&
         (column.type().scalar.precision != 32 || !std::in_range<int32_t>(value))))
      return AddOtherInteger(value, column);
    column.AddInteger(value);
    return true;
  }
  [[gnu::always_inline]] bool AddReal(double value, bool is_float, ColumnBuilder& column) {
    if (!Is(column, ScalarType::kDouble)) return AddOtherReal(value, is_float, column);
    column.AddReal(value);
    return true;
  }
  bool AddBoolean(bool value, ColumnBuilder& column) {
    if (!Is(column, ScalarType::kBoolean))
      return AddTyped(JsonValue::kBoolean, value ? "true" : "false", column);
    column.AddInteger(value ? 1 : 0);
    return true;
  }
  bool AddDecimal(Int128 unscaled, int scale, ColumnBuilder& column);
  bool AddDecimal(std::string_view big_endian, int scale, ColumnBuilder& column);
  bool AddDate(int64_t days, ColumnBuilder& column);
  // `count` is in units of which a second has 10 to the `digits`.
  bool AddTimestamp(Int128 count, int digits, bool is_local, ColumnBuilder& column);
  bool AddText(std::string_view text, ColumnBuilder& column);
  // For text that lies in a message, and so has padding after it.
  [[gnu::always_inline]] bool AddPaddedText(std::string_view text, ColumnBuilder& column) {
    if (!Is(column, ScalarType::kString) || text.empty() || !IsPaddedAscii(text))
      return AddText(text, column);
    column.AddPaddedBytes(text);
    return true;
  }
  bool AddBytes(std::string_view bytes, ColumnBuilder& column);
  // A numeric column takes the count itself, and a BINARY one the bytes.
  bool AddCount(int64_t count, const LogicalType& type, ColumnBuilder& column);
  bool AddEncoded(std::string_view bytes, const LogicalType& type, ColumnBuilder& column);
  bool AddSpelt(std::string_view text, ColumnBuilder& column);
  bool AddJsonText(std::string_view text, ColumnBuilder& column);
  // A value with others inside it, as JSON text.
  bool AddNested(std::string_view json, ColumnBuilder& column);
  bool TakesNested(const ColumnBuilder& column) const {
    return Is(column, ScalarType::kJson) || (!follows_schema_ && Is(column, ScalarType::kString));
  }
  bool RefuseType(std::string_view found, const ColumnBuilder& column);

 private:
  [[gnu::always_inline]] static bool Is(const ColumnBuilder& column, ScalarType::Kind kind) {
    return column.type().shape == ValueType::kScalar && column.type().scalar.kind == kind;
  }
  [[gnu::always_inline]] static bool IsPaddedAscii(std::string_view text) {
    constexpr uint64_t kHighBits = 0x8080'8080'8080'8080;
    // Read from its right place, this keeps the high bits of as many bytes as are left.
    static constexpr std::array<uint64_t, 8> kMasks = {kHighBits, kHighBits, kHighBits, kHighBits};
    std::array<uint64_t, 4> words{};
    std::array<uint64_t, 4> mask{};
    uint64_t found = 0;
    for (size_t at = 0; at < text.size(); at += sizeof words) {
      const size_t left = std::min(text.size() - at, sizeof words);
      std::memcpy(words.data(), text.data() + at, sizeof words);
      std::memcpy(mask.data(), reinterpret_cast<const char*>(kMasks.data()) + sizeof mask - left,
                  sizeof mask);
      found |= (words[0] & mask[0]) | (words[1] & mask[1]) | (words[2] & mask[2]) | (words[3] & mask[3]);
    }
    return found == 0;
  }
  bool AddOtherInteger(int64_t value, ColumnBuilder& column);
  bool AddOtherReal(double value, bool is_float, ColumnBuilder& column);
  bool AddTyped(JsonValue::Kind kind, std::string_view text, ColumnBuilder& column);
  // Nothing if the column's logical type has no say in this value.
  std::optional<bool> AddAsDeclared(const JsonValue& value, ColumnBuilder& column);
  std::optional<bool> AddDeclaredDecimal(const JsonValue& value, ColumnBuilder& column);
  bool AddPlain(const JsonValue& value, ColumnBuilder& column);
  bool AddIsoTime(std::string_view text, ColumnBuilder& column);
  bool AddTime(const JsonValue& value, ColumnBuilder& column);
  bool Refuse(const JsonValue& value, const ColumnBuilder& column, std::string_view why = "");

  std::optional<int> epoch_digits_;
  bool follows_schema_;
  TimeZone zone_;
  Problem& problem_;
  Scalar scalar_;
};

// A timestamp in one of the common spellings that ParseTimestamp does not read, as ISO 8601. Empty if it is
// none, or if it could mean more than one time.
std::string RespellTimestamp(std::string_view text);

}  // namespace lakepipe::formats

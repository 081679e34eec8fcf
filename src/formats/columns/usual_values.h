#pragma once

#include <array>

#include "base/text.h"
#include "formats/columns/column_builder.h"
#include "formats/values/digits.h"

// The fast way into a column, for a JSON value that needs no more than its usual reading.
namespace lakepipe::formats {

// Appends digits to `value`, which the caller knows to have room for them. Returns how many there were.
[[gnu::always_inline]] inline size_t ReadDigits(std::string_view text, uint64_t& value) {
  size_t count = 0;
  for (; count < text.size() && IsDigit(text[count]); ++count) value = value * 10 + (text[count] - '0');
  return count;
}

[[gnu::always_inline]] inline bool AddUsualNumber(std::string_view text, ColumnBuilder& column) {
  // So many digits, and those powers of ten, are exact in a double, so one division rounds correctly.
  static constexpr std::array kPowers = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                         1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const ScalarType& type = column.type().scalar;
  const bool negative = text[0] == '-';
  text.remove_prefix(negative ? 1 : 0);
  uint64_t digits = 0;
  const size_t whole = ReadDigits(text, digits);
  if (type.kind == ScalarType::kInteger) {
    if (whole != text.size() || whole > (type.precision == 64 ? 18U : type.precision == 32 ? 9U : 2U))
      return false;
    column.AddInteger(negative ? -static_cast<int64_t>(digits) : static_cast<int64_t>(digits));
    return true;
  }
  if (type.kind != ScalarType::kDouble || text.size() > kPowers.size()) return false;
  size_t fraction = 0;
  if (whole < text.size() &&
      (text[whole] != '.' ||
       whole + 1 + (fraction = ReadDigits(text.substr(whole + 1), digits)) < text.size()))
    return false;
  const double value = static_cast<double>(static_cast<int64_t>(digits)) / kPowers[fraction];
  column.AddReal(negative ? -value : value);
  return true;
}

// Adds a value that is written in the way usual for its column, where casts and declared columns agree.
// False, having added nothing, for all else.
[[gnu::always_inline]] inline bool AddUsual(const JsonValue& value, const TimeZone& zone,
                                            ColumnBuilder& column) {
  const ScalarType::Kind kind = column.type().scalar.kind;
  if (value.kind == JsonValue::kNumber) return AddUsualNumber(value.text, column);
  if (value.kind == JsonValue::kBoolean && kind == ScalarType::kBoolean) {
    column.AddInteger(value.text[0] == 't' ? 1 : 0);
    return true;
  }
  if (value.kind != JsonValue::kString) return false;
  if (kind == ScalarType::kString && column.type().scalar.logical.kind == LogicalType::kNone) {
    column.AddBytes(value.text);
    return true;
  }
  if (kind != ScalarType::kTimestamp || value.text.size() < 10 || value.text[4] != '-' ||
      value.text[7] != '-')
    return false;
  if (column.type().scalar.fidelity == Fidelity::kLossless && HasNanoseconds(value.text)) return false;
  const auto micros = ParseTimestamp(value.text, zone);
  if (micros) column.AddInteger(*micros);
  return micros.has_value();
}

}  // namespace lakepipe::formats

#pragma once

#include <array>
#include <bit>

#include "base/text.h"
#include "formats/columns/column_builder.h"
#include "formats/values/digits.h"

// The fast way into a column, for a JSON value that needs no more than its usual reading.
namespace lakepipe::formats {

// Appends digits to `value`, and returns what follows them. It stops after `most`.
[[gnu::always_inline]] inline const char* ReadDigits(const char* at, int most, uint64_t& value) {
  for (const char* limit = at + most; at < limit && IsDigit(*at); ++at) value = value * 10 + (*at - '0');
  return at;
}

// How many digits are sure to fit an integer of this type.
constexpr int SafeDigits(const ScalarType& type) {
  return type.precision == 64 ? 18 : type.precision == 32 ? 9 : 2;
}

// The same for up to eight digits, without a branch on how many there are. Eight bytes can be read.
[[gnu::always_inline]] inline const char* ReadFirstDigits(const char* at, uint64_t& value) {
  constexpr uint64_t kEachByte = 0x0101'0101'0101'0101;
  uint64_t bytes = 0;
  std::memcpy(&bytes, at, sizeof bytes);
  bytes ^= '0' * kEachByte;
  const int count = std::countr_zero(((bytes + (0x80 - 10) * kEachByte) | bytes) & 0x80 * kEachByte) / 8;
  // The first digit is in the lowest byte. Neighbours are joined into pairs, fours and all eight.
  bytes = count == 0 ? 0 : bytes << (64 - 8 * count);
  bytes = (bytes * 10 + (bytes >> 8)) & 0x00FF'00FF'00FF'00FF;
  bytes = (bytes * 100 + (bytes >> 16)) & 0x0000'FFFF'0000'FFFF;
  value = (bytes * 10'000 + (bytes >> 32)) & 0xFFFF'FFFF;
  return at + count;
}

// Null unless they are a number's first digits as JSON writes them.
[[gnu::always_inline]] inline const char* ReadWholePart(const char* at, int most, uint64_t& value) {
  constexpr int kAtOnce = 8;
  const char* after = ReadFirstDigits(at, value);
  if (after == at + kAtOnce) after = ReadDigits(after, std::max(most - kAtOnce, 0), value);
  return after == at || after > at + most || (*at == '0' && after > at + 1) ? nullptr : after;
}

[[gnu::always_inline]] inline bool GoesOnWithNumber(char c) {
  return IsDigit(c) || c == '.' || (c | 0x20) == 'e';
}

// These two read a short number at `at` and return what follows it, or return null and add nothing.
[[gnu::always_inline]] inline const char* AddPlainInteger(const char* at, int most_digits,
                                                          ColumnBuilder& column) {
  const bool negative = *at == '-';
  uint64_t digits = 0;
  at = ReadWholePart(at + (negative ? 1 : 0), most_digits, digits);
  if (at == nullptr || GoesOnWithNumber(*at)) return nullptr;
  column.AddInteger(negative ? -static_cast<int64_t>(digits) : static_cast<int64_t>(digits));
  return at;
}

[[gnu::always_inline]] inline const char* AddPlainReal(const char* at, ColumnBuilder& column) {
  // So many digits, and those powers of ten, are exact in a double, so one division rounds correctly.
  static constexpr std::array kPowers = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                         1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  constexpr int kMostDigits = kPowers.size();
  const bool negative = *at == '-';
  const char* const first = at + (negative ? 1 : 0);
  uint64_t digits = 0;
  if ((at = ReadWholePart(first, kMostDigits, digits)) == nullptr) return nullptr;
  const char* fraction = at;
  if (*at == '.') {
    ++fraction;
    at = ReadDigits(fraction, kMostDigits - static_cast<int>(at - first), digits);
    if (at == fraction) return nullptr;
  }
  if (GoesOnWithNumber(*at)) return nullptr;
  const double value = static_cast<double>(static_cast<int64_t>(digits)) / kPowers[at - fraction];
  column.AddReal(negative ? -value : value);
  return at;
}

// The number lies in a document, so a byte that is no part of it follows, and then padding.
[[gnu::always_inline]] inline bool AddUsualNumber(std::string_view text, ColumnBuilder& column) {
  const ScalarType& type = column.type().scalar;
  if (type.kind == ScalarType::kInteger)
    return AddPlainInteger(text.data(), SafeDigits(type), column) != nullptr;
  return type.kind == ScalarType::kDouble && AddPlainReal(text.data(), column) != nullptr;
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

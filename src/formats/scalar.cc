#include "formats/scalar.h"

#include <fmt/format.h>

#include <array>

#include "base/text.h"

namespace lakepipe::formats {
namespace {

// The years 1 to 9999. A number beyond them is nearly always milliseconds mistaken for seconds.
constexpr int64_t kFirstEpochMicros = -62'135'596'800 * kMicrosPerSecond;
constexpr int64_t kEndEpochMicros = 253'402'300'800 * kMicrosPerSecond;

template <typename From, typename To>
bool Store(const std::optional<From>& value, To& out) {
  if (value) out = *value;
  return value.has_value();
}

// The usual integer: no sign, no space, and too short to overflow.
bool FewDigits(std::string_view text, Int128& out) {
  if (text.empty() || text.size() > 18) return false;
  int64_t value = 0;
  for (const char c : text) {
    if (!IsDigit(c)) return false;
    value = value * 10 + (c - '0');
  }
  out = value;
  return true;
}

bool ToInteger(const JsonValue& value, const ScalarType& type, Int128& out) {
  const Rounding rounding = type.exact ? Rounding::kExact : Rounding::kTruncate;
  const bool parsed =
      FewDigits(value.text, out) || Store(ParseInteger(value.text), out) ||
      (value.kind == JsonValue::kNumber && Store(ParseDecimal(value.text, 19, 0, rounding), out));
  const Int128 limit = Int128{1} << (type.precision - 1);
  return parsed && out >= -limit && out < limit;
}

}  // namespace

std::string ScalarType::Name() const {
  if (kind == kDecimal) return fmt::format("DECIMAL({},{})", precision, scale);
  if (kind == kInteger)
    return precision == 8 ? "TINYINT" : precision == 16 ? "SMALLINT" : precision == 32 ? "INT" : "BIGINT";
  static constexpr std::array kNames = {"JSON", "STRING",    "BOOLEAN",       "",      "FLOAT", "DOUBLE", "",
                                        "DATE", "TIMESTAMP", "TIMESTAMP_NTZ", "BINARY"};
  return kNames.at(kind);
}

std::string ValueType::Name() const {
  return shape == kScalar ? scalar.Name() : shape == kArray ? "ARRAY" : shape == kMap ? "MAP" : "STRUCT";
}

bool Convert(const JsonValue& value, const ScalarType& type, const TimeZone& zone, Scalar& out) {
  const bool container = value.kind >= JsonValue::kArray;
  if (type.kind <= ScalarType::kString) {
    if (container) Minify(value.raw, out.storage);
    out.text = container ? out.storage : type.kind == ScalarType::kJson ? value.raw : value.text;
    return true;
  }
  if (container) return false;
  if (value.kind == JsonValue::kBoolean) {
    out.integer = value.text[0] == 't' ? 1 : 0;
    if (type.kind == ScalarType::kBoolean) return true;
    return !type.exact && type.kind <= ScalarType::kDecimal &&
           Convert({JsonValue::kNumber, {}, out.integer != 0 ? "1" : "0"}, type, zone, out);
  }
  const bool number = value.kind == JsonValue::kNumber;
  switch (type.kind) {
    case ScalarType::kBoolean:
      if (number && !type.exact) return Store(std::optional(ParseDouble(value.text) != 0), out.integer);
      return Store(ParseBoolean(value.text), out.integer);
    case ScalarType::kInteger: return ToInteger(value, type, out.integer);
    case ScalarType::kFloat: return Store(ParseFloat(value.text), out.real);
    case ScalarType::kDouble: return Store(ParseDouble(value.text), out.real);
    case ScalarType::kDecimal:
      return Store(ParseDecimal(value.text, type.precision, type.scale), out.integer);
    case ScalarType::kDate: return !number && Store(ParseDate(value.text), out.integer);
    case ScalarType::kTimestamp:
      if (!number) return Store(ParseTimestamp(value.text, zone), out.integer);
      return Store(ParseDecimal(value.text, 18, 6, Rounding::kTruncate), out.integer) &&
             out.integer >= kFirstEpochMicros && out.integer < kEndEpochMicros;
    default: return !number && Store(ParseLocalTimestamp(value.text), out.integer);
  }
}

std::string ExplainRefusal(const JsonValue& value, const ScalarType& type) {
  const bool epoch = value.kind == JsonValue::kNumber && type.kind == ScalarType::kTimestamp;
  const std::string_view quote = value.kind == JsonValue::kString ? "'" : "";
  return fmt::format("cannot cast {0}{1}{0} to {2}{3}", quote, Excerpt(value.text), type.Name(),
                     epoch ? ": a number counts seconds, so use timestamp_millis or timestamp_micros" : "");
}

std::string ExplainMalformed(std::string_view text, std::string_view problem) {
  return fmt::format("malformed JSON ({}): '{}'", problem, Excerpt(text));
}

}  // namespace lakepipe::formats

// Values whose type a writer's schema gives. One that does not match its column goes by way of its text.

#include <cmath>

#include "base/text.h"
#include "formats/columns/exact.h"
#include "formats/values/digits.h"

namespace lakepipe::formats {

bool ExactConverter::RefuseType(std::string_view found, const ColumnBuilder& column) {
  return problem_.Set(
      fmt::format("the writer's schema has {} where the column is {}", found, column.type().Name()));
}

bool ExactConverter::AddTyped(JsonValue::Kind kind, std::string_view text, ColumnBuilder& column) {
  const ScalarType::Kind wanted = column.type().scalar.kind;
  const bool same_family = kind == JsonValue::kNumber && column.type().scalar.is_numeric();
  if (column.type().shape != ValueType::kScalar || wanted == ScalarType::kBinary ||
      (follows_schema_ && !same_family && wanted != ScalarType::kJson))
    return RefuseType(
        fmt::format("{} ({})", kind == JsonValue::kNumber ? "a number" : "another type", Excerpt(text)),
        column);
  const std::string raw =
      kind == JsonValue::kString && wanted == ScalarType::kJson ? JsonQuote(text) : std::string(text);
  return AddPlain({kind, raw, text}, column);
}

bool ExactConverter::AddOtherInteger(int64_t value, ColumnBuilder& column) {
  return AddTyped(JsonValue::kNumber, std::to_string(value), column);
}

bool ExactConverter::AddOtherReal(double value, bool is_float, ColumnBuilder& column) {
  if (Is(column, ScalarType::kFloat) && is_float) {
    column.AddReal(value);
    return true;
  }
  if (Is(column, ScalarType::kFloat)) {
    const auto nearest = static_cast<float>(value);
    const bool same = nearest == value || std::isnan(value);
    if (!same && (follows_schema_ || !KeepsDigits(FormatDouble(value), nearest)))
      return RefuseType(fmt::format("a double ({})", FormatDouble(value)), column);
    column.AddReal(value);
    return true;
  }
  return AddTyped(std::isfinite(value) ? JsonValue::kNumber : JsonValue::kString,
                  is_float ? FormatFloat(static_cast<float>(value)) : FormatDouble(value), column);
}

bool ExactConverter::AddDecimal(Int128 unscaled, int scale, ColumnBuilder& column) {
  const ScalarType& type = column.type().scalar;
  if (Is(column, ScalarType::kDecimal) && type.scale == scale && unscaled < PowerOfTen(type.precision) &&
      unscaled > -PowerOfTen(type.precision)) {
    column.AddInteger(unscaled);
    return true;
  }
  const bool plain = scale >= 0 && scale <= kMaxDecimalPrecision;
  return AddTyped(JsonValue::kNumber,
                  plain ? FormatDecimal(unscaled, scale)
                        : fmt::format("{}E{}", FormatDecimal(unscaled, 0), -int64_t{scale}),
                  column);
}

bool ExactConverter::AddDecimal(std::string_view big_endian, int scale, ColumnBuilder& column) {
  const Int128 unscaled = DecodeDecimal(big_endian);
  const std::string_view excess =
      big_endian.substr(0, big_endian.size() - std::min(big_endian.size(), sizeof unscaled));
  const bool is_narrow = excess.find_first_not_of(unscaled < 0 ? '\xFF' : '\0') == std::string_view::npos &&
                         unscaled > -PowerOfTen(kMaxDecimalPrecision);
  if (is_narrow && !Is(column, ScalarType::kString)) return AddDecimal(unscaled, scale, column);
  // Its digits may still fit, since most of them are often zeros after the point.
  const auto text = DecimalText(big_endian, scale);
  if (!text) return problem_.Set(fmt::format("the decimal has more than {} bytes", kDecimalBytes));
  // STRING is the column for a decimal that no DECIMAL can hold.
  return Is(column, ScalarType::kString) ? AddText(*text, column)
                                         : AddTyped(JsonValue::kNumber, *text, column);
}

bool ExactConverter::AddDate(int64_t days, ColumnBuilder& column) {
  if (!std::in_range<int32_t>(days)) return problem_.Set(fmt::format("{} days is not a date", days));
  if (Is(column, ScalarType::kInteger) && !follows_schema_) return AddInteger(days, column);
  if (!Is(column, ScalarType::kDate)) return AddTyped(JsonValue::kString, FormatDate(days), column);
  column.AddInteger(days);
  return true;
}

bool ExactConverter::AddTimestamp(Int128 count, int digits, bool is_local, ColumnBuilder& column) {
  if (Is(column, ScalarType::kInteger) && !follows_schema_) return AddDecimal(count, 0, column);
  const Int128 scaled = digits == 3   ? count * 1000
                        : digits == 6 ? count
                                      : count / 1000 - (count % 1000 < 0 ? 1 : 0);
  if (scaled < INT64_MIN / 2 || scaled > INT64_MAX / 2)
    return problem_.Set(fmt::format("the timestamp {} is out of range", count));
  const auto micros = static_cast<int64_t>(scaled);
  const bool matches = Is(column, is_local ? ScalarType::kTimestampNtz : ScalarType::kTimestamp);
  if (!matches)
    return AddTyped(JsonValue::kString, ReplaceAll(FormatTimestamp(micros), " ", "T") + (is_local ? "" : "Z"),
                    column);
  column.AddInteger(micros);
  return true;
}

bool ExactConverter::AddText(std::string_view text, ColumnBuilder& column) {
  const bool as_bytes = Is(column, ScalarType::kBinary);
  if (!as_bytes && !IsUtf8(text)) return problem_.Set(fmt::format("'{}' is not UTF-8", Excerpt(text)));
  if (!as_bytes && !Is(column, ScalarType::kString)) return AddTyped(JsonValue::kString, text, column);
  column.AddBytes(text);
  return true;
}

bool ExactConverter::AddBytes(std::string_view bytes, ColumnBuilder& column) {
  if (Is(column, ScalarType::kJson)) return AddText(Base64(bytes), column);
  return Is(column, ScalarType::kBinary) || Is(column, ScalarType::kString) ? AddText(bytes, column)
                                                                            : RefuseType("bytes", column);
}

bool ExactConverter::AddNested(std::string_view json, ColumnBuilder& column) {
  if (!IsUtf8(json)) return problem_.Set("a text in it is not UTF-8");
  column.AddBytes(json);
  return true;
}

}  // namespace lakepipe::formats

// Values of Kafka Connect's and Debezium's logical types.

#include "formats/columns/exact.h"
#include "formats/values/digits.h"
#include "formats/values/logical_types.h"

namespace lakepipe::formats {

bool ExactConverter::AddSpelt(std::string_view text, ColumnBuilder& column) {
  if (column.type().shape != ValueType::kScalar) return RefuseType("a single value", column);
  if (!IsUtf8(text)) return AddText(text, column);
  return AddPlain({JsonValue::kString, JsonQuote(text), text}, column);
}

bool ExactConverter::AddCount(int64_t count, const LogicalType& type, ColumnBuilder& column) {
  const ScalarType& wanted = column.type().scalar;
  if (wanted.is_numeric()) return AddInteger(count, column);
  const bool is_date = type.kind == LogicalType::kDate;
  const Int128 micros = count * (is_date ? kMicrosPerDay : PowerOfTen(std::max(6 - type.digits, 0)));
  const bool is_as_stored = wanted.is_time() && type.kind != LogicalType::kTime && type.digits <= 6 &&
                            is_date == (wanted.kind == ScalarType::kDate);
  if (!is_as_stored || micros < kFirstEpochMicros || micros >= kEndEpochMicros)
    return AddSpelt(SpellCount(type, count), column);
  column.AddInteger(is_date ? count : micros);
  return true;
}

bool ExactConverter::AddEncoded(std::string_view bytes, const LogicalType& type, ColumnBuilder& column) {
  if (Is(column, ScalarType::kBinary)) return AddBytes(bytes, column);
  if (type.kind != LogicalType::kBits)
    return AddDecimal(bytes, type.size.value_or(column.type().scalar.scale), column);
  const auto number = column.type().scalar.is_numeric() ? BitsAsNumber(bytes) : std::nullopt;
  return number ? AddTyped(JsonValue::kNumber, *number, column) : AddSpelt(SpellBits(type, bytes), column);
}

bool ExactConverter::AddJsonText(std::string_view text, ColumnBuilder& column) {
  return Is(column, ScalarType::kJson) ? AddNested(AsJsonText(text), column) : AddText(text, column);
}

std::optional<bool> ExactConverter::AddDeclaredDecimal(const JsonValue& value, ColumnBuilder& column) {
  const LogicalType& type = column.type().scalar.logical;
  if (value.kind == JsonValue::kObject) {
    JsonReader reader;
    const int scale = reader.Watch({"scale"});
    const int digits = reader.Watch({"value"});
    if (!reader.Read(value.raw) || reader.value(scale).absent() || reader.value(digits).absent())
      return std::nullopt;
    const auto bytes = FromBase64(reader.value(digits).text);
    const int64_t places = ParseInteger(reader.value(scale).text).value_or(INT64_MAX);
    if (!bytes || !std::in_range<int16_t>(places)) return std::nullopt;
    return AddDecimal(*bytes, static_cast<int>(places), column);
  }
  // Base64 comes in groups of four.
  const auto bytes =
      value.kind == JsonValue::kString && value.text.size() % 4 == 0 ? FromBase64(value.text) : std::nullopt;
  if (!bytes || bytes->empty() || type.kind == LogicalType::kScaledDecimal) return std::nullopt;
  if (type.kind == LogicalType::kDecimalOrText && ParseDouble(value.text))
    return Refuse(value, column,
                  "it is both a number and base64; set debezium.decimal_handling to 'precise' or 'string', "
                  "as the connector has it");
  return AddEncoded(*bytes, type, column);
}

std::optional<bool> ExactConverter::AddAsDeclared(const JsonValue& value, ColumnBuilder& column) {
  const LogicalType& type = column.type().scalar.logical;
  const auto count = value.kind == JsonValue::kNumber ? ParseInteger(value.text) : std::nullopt;
  if (type.is_count()) return count ? std::optional(AddCount(*count, type, column)) : std::nullopt;
  switch (type.kind) {
    case LogicalType::kUnknownUnit:
      if (value.kind != JsonValue::kNumber || (epoch_digits_ && column.type().scalar.is_time()))
        return std::nullopt;
      return Refuse(value, column,
                    "a number does not say its unit; name its type in debezium.types, as in "
                    "'created_at=MicroTimestamp'");
    case LogicalType::kJson:
      return value.kind == JsonValue::kString ? std::optional(AddJsonText(value.text, column)) : std::nullopt;
    case LogicalType::kBits: {
      const auto bytes = value.kind == JsonValue::kString ? FromBase64(value.text) : std::nullopt;
      return bytes ? std::optional(AddEncoded(*bytes, type, column)) : std::nullopt;
    }
    case LogicalType::kZoned: return std::nullopt;
    default: return AddDeclaredDecimal(value, column);
  }
}

}  // namespace lakepipe::formats

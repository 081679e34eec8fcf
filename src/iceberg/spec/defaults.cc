#include "iceberg/spec/defaults.h"

#include <absl/strings/escaping.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/calendar.h"
#include "base/error.h"
#include "base/ids.h"

namespace lakepipe::iceberg {
namespace {

template <typename T, typename As = T>
Datum DatumOrNull(const std::optional<T>& value) {
  return value ? Datum(As{*value}) : Datum();
}

Datum DefaultFromText(const Field& field, const std::string& text) {
  switch (field.type) {
    case TypeId::kBoolean: return DatumOrNull<bool, int64_t>(ParseBoolean(text));
    case TypeId::kInt:
    case TypeId::kLong: return DatumOrNull(ParseInteger(text));
    case TypeId::kFloat: return DatumOrNull<float, double>(ParseFloat(text));
    case TypeId::kDouble: return DatumOrNull(ParseDouble(text));
    case TypeId::kDecimal: return DatumOrNull(ParseDecimal(text, field.precision, field.scale));
    case TypeId::kDate: return DatumOrNull<int32_t, int64_t>(ParseDate(text));
    case TypeId::kTime: return DatumOrNull(ParseTimeOfDay(text));
    case TypeId::kTimestamp:
    case TypeId::kTimestampTz: return DatumOrNull(ParseTimestamp(text, {}));
    case TypeId::kString: return text;
    case TypeId::kUuid: return UuidBytes(text).empty() ? Datum() : Datum(UuidBytes(text));
    case TypeId::kFixed:
    case TypeId::kBinary: {
      std::string bytes;
      return absl::HexStringToBytes(text, &bytes) ? Datum(bytes) : Datum();
    }
    default: return {};
  }
}

Json DefaultAsJson(const Field& field, const Datum& value) {
  if (const auto* real = std::get_if<double>(&value)) return *real;
  if (const auto* unscaled = std::get_if<Int128>(&value)) return FormatDecimal(*unscaled, field.scale);
  if (const auto* bytes = std::get_if<std::string>(&value)) {
    if (field.type == TypeId::kString) return *bytes;
    return field.type == TypeId::kUuid ? UuidText(*bytes) : Upper(absl::BytesToHexString(*bytes));
  }
  const int64_t number = std::get<int64_t>(value);
  switch (field.type) {
    case TypeId::kBoolean: return number != 0;
    case TypeId::kDate: return FormatDate(number);
    case TypeId::kTime: return FormatTimeOfDay(number);
    case TypeId::kTimestamp: return ReplaceAll(FormatTimestamp(number), " ", "T");
    case TypeId::kTimestampTz: return ReplaceAll(FormatTimestamp(number), " ", "T") + "+00:00";
    default: return number;
  }
}

}  // namespace

bool HasDefault(const Field& field, const char* which) {
  return field.attributes.contains(which) && field.attributes.at(which) != "null";
}

Datum DefaultOf(const Field& field, const char* which) {
  if (!HasDefault(field, which)) return {};
  const Json json = Json::parse(field.attributes.at(which));
  Datum value = DefaultFromText(field, json.is_string() ? json.get<std::string>() : json.dump());
  if (!std::holds_alternative<std::monostate>(value)) return value;
  throw Error(kUnsupported, "the {} of the field {} is not supported: {}", which, field.name,
              Excerpt(json.dump()));
}

void SetDefault(Field& field, const char* which, const Datum& value) {
  const auto* real = std::get_if<double>(&value);
  if (real != nullptr && !std::isfinite(*real))
    throw Error(kUnsupported, "Iceberg cannot keep {} as a default", FormatDouble(*real));
  field.attributes.erase(which);
  if (!std::holds_alternative<std::monostate>(value))
    field.attributes[which] = DefaultAsJson(field, value).dump();
}

}  // namespace lakepipe::iceberg

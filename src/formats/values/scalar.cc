#include "formats/values/scalar.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "base/enum_names.h"
#include "base/text.h"
#include "formats/values/digits.h"

namespace lakepipe::formats {
namespace {

constexpr std::string_view kMalformed = "malformed JSON";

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
  const Rounding rounding = type.fidelity >= Fidelity::kUncut ? Rounding::kExact : Rounding::kTruncate;
  const bool parsed =
      FewDigits(value.text, out) || Store(ParseInteger(value.text), out) ||
      (value.kind == JsonValue::kNumber && Store(ParseDecimal(value.text, 19, 0, rounding), out));
  const Int128 limit = Int128{1} << (type.precision - 1);
  return parsed && out >= -limit && out < limit;
}

// A fraction has no exact binary form, so whoever chooses such a type has asked for the nearest value. Its
// whole part must still survive.
template <typename Real>
bool ToReal(std::string_view text, const std::optional<Real>& nearest, Fidelity fidelity, double& out) {
  if (!Store(nearest, out)) return false;
  if (fidelity < Fidelity::kUnrounded) return true;
  constexpr auto kFirstGap = static_cast<Real>(int64_t{1} << std::numeric_limits<Real>::digits);
  const bool may_round = fidelity < Fidelity::kLossless && *nearest != 0 && std::abs(*nearest) < kFirstGap;
  return may_round || KeepsDigits(text, *nearest);
}

bool ToDate(std::string_view text, Fidelity fidelity, Int128& out) {
  if (!Store(ParseDate(text), out)) return false;
  return fidelity < Fidelity::kUnrounded || ParseLocalTimestamp(text) == out * kMicrosPerDay;
}

bool ToLocalTimestamp(std::string_view text, Fidelity fidelity, Int128& out) {
  if (!Store(ParseLocalTimestamp(text), out)) return false;
  return fidelity < Fidelity::kUnrounded || ParseTimestamp(text, TimeZone()) == out;
}

std::string_view WhatWouldBeLost(const JsonValue& value, const ScalarType& type) {
  if (value.kind == JsonValue::kBoolean || type.kind == ScalarType::kBoolean) return "it would be changed";
  switch (type.kind) {
    case ScalarType::kInteger: return "its fraction would be lost";
    case ScalarType::kDate: return "its time would be lost";
    case ScalarType::kTimestampNtz: return "its offset would be lost";
    default: return "it would be rounded";
  }
}

}  // namespace

std::string ScalarType::Name() const {
  if (kind == kDecimal) return fmt::format("DECIMAL({},{})", precision, scale);
  if (kind == kInteger)
    return precision == 8 ? "TINYINT" : precision == 16 ? "SMALLINT" : precision == 32 ? "INT" : "BIGINT";
  static constexpr auto kNames = NamesOf<Kind>({{kJson, "JSON"},
                                                {kString, "STRING"},
                                                {kBoolean, "BOOLEAN"},
                                                {kFloat, "FLOAT"},
                                                {kDouble, "DOUBLE"},
                                                {kDate, "DATE"},
                                                {kTimestamp, "TIMESTAMP"},
                                                {kTimestampNtz, "TIMESTAMP_NTZ"},
                                                {kBinary, "BINARY"}});
  return std::string(kNames.Of(kind));
}

std::string ValueType::Name() const {
  return shape == kScalar ? scalar.Name() : shape == kArray ? "ARRAY" : shape == kMap ? "MAP" : "STRUCT";
}

bool Convert(const JsonValue& value, const ScalarType& type, const TimeZone& zone, Scalar& out) {
  const bool container = value.is_container();
  const bool is_cast = type.fidelity == Fidelity::kCast;
  if (type.is_text()) {
    if (container) Minify(value.raw, out.storage);
    out.text = container ? out.storage : type.kind == ScalarType::kJson ? value.raw : value.text;
    return true;
  }
  if (container) return false;
  if (value.kind == JsonValue::kBoolean) {
    out.integer = value.text[0] == 't' ? 1 : 0;
    if (type.kind == ScalarType::kBoolean) return true;
    return is_cast && type.is_numeric() &&
           Convert({JsonValue::kNumber, {}, out.integer != 0 ? "1" : "0"}, type, zone, out);
  }
  const bool number = value.kind == JsonValue::kNumber;
  switch (type.kind) {
    case ScalarType::kBoolean:
      if (number && is_cast) return Store(std::optional(ParseDouble(value.text) != 0), out.integer);
      return Store(ParseBoolean(value.text), out.integer);
    case ScalarType::kInteger: return ToInteger(value, type, out.integer);
    case ScalarType::kFloat: return ToReal(value.text, ParseFloat(value.text), type.fidelity, out.real);
    case ScalarType::kDouble: return ToReal(value.text, ParseDouble(value.text), type.fidelity, out.real);
    case ScalarType::kDecimal: {
      const Rounding rounding = type.fidelity >= Fidelity::kUnrounded ? Rounding::kExact : Rounding::kHalfUp;
      return Store(ParseDecimal(value.text, type.precision, type.scale, rounding), out.integer);
    }
    case ScalarType::kDate: return !number && ToDate(value.text, type.fidelity, out.integer);
    case ScalarType::kTimestamp:
      if (!number) return Store(ParseTimestamp(value.text, zone), out.integer);
      return Store(ParseDecimal(value.text, 18, 6, Rounding::kTruncate), out.integer) &&
             out.integer >= kFirstEpochMicros && out.integer < kEndEpochMicros;
    default: return !number && ToLocalTimestamp(value.text, type.fidelity, out.integer);
  }
}

std::string ExplainRefusal(const JsonValue& value, const ScalarType& type, const TimeZone& zone) {
  const std::string shown =
      fmt::format("{0}{1}{0}", value.kind == JsonValue::kString ? "'" : "", Excerpt(value.text));
  if (Scalar cast; type.fidelity != Fidelity::kCast &&
                   Convert(value, {type.kind, type.precision, type.scale}, zone, cast)) {
    return fmt::format("cannot store {} as {}: {}; if that is meant, write a CAST", shown, type.Name(),
                       WhatWouldBeLost(value, type));
  }
  const bool epoch = value.kind == JsonValue::kNumber && type.kind == ScalarType::kTimestamp;
  return fmt::format("cannot cast {} to {}{}{}", shown, type.Name(), epoch ? ": " : "",
                     epoch ? kEpochHint : "");
}

std::string ExplainMalformed(std::string_view text, std::string_view problem) {
  return fmt::format("{} ({}): '{}'", kMalformed, problem, Excerpt(text));
}

std::string BlameColumn(std::string_view column, std::string_view reason) {
  return column.empty() || reason.starts_with(kMalformed) ? std::string(reason)
                                                          : fmt::format("column {}: {}", column, reason);
}

}  // namespace lakepipe::formats

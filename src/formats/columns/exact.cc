#include "formats/columns/exact.h"

#include <cmath>

#include "base/text.h"
#include "formats/values/digits.h"

namespace lakepipe::formats {
namespace {

bool AllDigits(std::string_view text) { return !text.empty() && std::ranges::all_of(text, IsDigit); }

// A year alone would pass for a timestamp, and so would a day or a month in the place of one.
bool StartsWithDate(std::string_view text) {
  return text.size() >= 8 && text[4] == '-' && (text[7] == '-' || text[6] == '-');
}

// "Mon, 02 Mar 2026 10:00:00 GMT", as in HTTP and mail.
std::string RespellRfc1123(std::string_view text) {
  static const Strings kMonths = SplitList("jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec");
  const Strings words = SplitList(text.substr(text.find(',') + 1), ' ');
  if (words.size() < 4 || words.size() > 5) return "";
  const auto month = std::ranges::find(kMonths, Lower(words[1]));
  if (month == kMonths.end()) return "";
  return fmt::format("{}-{}-{} {} {}", words[2], month - kMonths.begin() + 1, words[0], words[3],
                     words.size() > 4 ? words[4] : "");
}

// "007" and "+47" are codes rather than numbers.
bool IsSpeltAsNumber(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  const bool leading_zero = text.size() > 1 && text[0] == '0' && IsDigit(text[1]);
  return text == "NaN" || text == "Infinity" || (!text.empty() && IsDigit(text[0]) && !leading_zero);
}

// What a guessed type would lose of a value that a declared one takes. Empty if nothing.
std::string_view LossUnderGuess(const JsonValue& value, ScalarType::Kind kind) {
  switch (kind) {
    case ScalarType::kBoolean: return value.text == "true" || value.text == "false" ? "" : "its spelling";
    case ScalarType::kInteger:
    case ScalarType::kFloat:
    case ScalarType::kDouble:
    case ScalarType::kDecimal:
      return IsSpeltAsNumber(value.text) || !ParseDouble(value.text) ? "" : "its spelling";
    case ScalarType::kDate: {
      auto time = ParseLocalTimestamp(value.text);
      if (!time) time = ParseLocalTimestamp(RespellTimestamp(value.text));
      return time.value_or(0) % kMicrosPerDay != 0 || HasNanoseconds(value.text) ? "its time" : "";
    }
    case ScalarType::kTimestamp:
    case ScalarType::kTimestampNtz: return HasNanoseconds(value.text) ? "its nanoseconds" : "";
    default: return "";
  }
}

}  // namespace

std::string RespellTimestamp(std::string_view text) {
  text = Trim(text);
  if (text.size() < 8) return "";
  if (!AllDigits(text.substr(0, 4))) return RespellRfc1123(text);
  std::string iso(text);
  if (iso.size() >= 15 && AllDigits(text.substr(0, 8)) && iso[8] == 'T' && AllDigits(text.substr(9, 6))) {
    iso.insert(13, ":").insert(11, ":").insert(6, "-").insert(4, "-");
  }
  if (iso[4] == '/') std::replace(iso.begin(), iso.begin() + 8, '/', '-');
  if (iso.size() > 10 && iso[10] == 't') iso[10] = 'T';
  if (iso.size() > 19 && iso[19] == ',') iso[19] = '.';
  if (iso.ends_with('z') && IsDigit(iso[iso.size() - 2])) iso.back() = 'Z';
  // Java and Go put the zone's name after its offset.
  if (const size_t offset = iso.find_first_of("+-Z", 16);
      offset != std::string::npos && !IsLetter(iso[offset - 1]))
    iso.resize(std::min(iso.find_first_of(" [", offset), iso.size()));
  return StartsWithDate(iso) ? iso : "";
}

bool ExactConverter::Refuse(const JsonValue& value, const ColumnBuilder& column, std::string_view why) {
  const std::string_view quote = value.kind == JsonValue::kString ? "'" : "";
  return problem_.Set(fmt::format("cannot read {0}{1}{0} as {2}{3}{4}", quote, Excerpt(value.text),
                                  column.type().Name(), why.empty() ? "" : ": ", why));
}

bool ExactConverter::AddIsoTime(std::string_view text, ColumnBuilder& column) {
  const ScalarType::Kind kind = column.type().scalar.kind;
  // A guessed DATE is given only midnights, whose day is the one that is written.
  if (kind == ScalarType::kDate && column.type().scalar.fidelity == Fidelity::kLossless) {
    const auto midnight = ParseLocalTimestamp(text);
    if (!midnight || midnight != ParseTimestamp(text, TimeZone())) return false;
    column.AddInteger(*midnight / kMicrosPerDay);
    return true;
  }
  const auto micros =
      kind == ScalarType::kTimestampNtz ? ParseLocalTimestamp(text) : ParseTimestamp(text, zone_);
  if (!micros || (kind == ScalarType::kTimestampNtz && micros != ParseTimestamp(text, TimeZone())))
    return false;
  column.AddInteger(kind == ScalarType::kDate ? FloorDivide(zone_.ToLocal(*micros), kMicrosPerDay) : *micros);
  return true;
}

bool ExactConverter::AddTime(const JsonValue& value, ColumnBuilder& column) {
  const ScalarType& type = column.type().scalar;
  if (value.kind == JsonValue::kString && StartsWithDate(value.text) && AddIsoTime(value.text, column))
    return true;
  if (const auto count = ParseDecimal(value.text, 30, 6, Rounding::kTruncate);
      count && type.kind != ScalarType::kDate) {
    if (!epoch_digits_)
      return Refuse(value, column,
                    "a number does not say its unit; set json.timestamp_format, such as to 'UnixMillis'");
    const Int128 micros = *count / PowerOfTen(*epoch_digits_);
    if (micros < kFirstEpochMicros || micros >= kEndEpochMicros)
      return Refuse(value, column,
                    "it lies outside the years 1 to 9999 in the unit of json.timestamp_format");
    column.AddInteger(micros);
    return true;
  }
  const std::string iso = RespellTimestamp(value.text);
  if (!iso.empty() && AddIsoTime(iso, column)) return true;
  return Refuse(value, column,
                ParseLocalTimestamp(iso) ? "its offset would be lost; declare the column as TIMESTAMP"
                : value.text.contains("infinity") || value.text.starts_with('+')
                    ? "only a STRING column can hold it"
                : StartsWithDate(value.text)
                    ? "a part of it is out of range, or is not written as in 2026-03-02T10:00:00Z"
                    : "write the year first, as in 2026-03-02T10:00:00Z");
}

bool ExactConverter::Add(const JsonValue& value, ColumnBuilder& column) {
  const auto declared =
      column.type().scalar.logical.kind == LogicalType::kNone ? std::nullopt : AddAsDeclared(value, column);
  return declared ? *declared : AddPlain(value, column);
}

bool ExactConverter::AddPlain(const JsonValue& value, ColumnBuilder& column) {
  const ScalarType& type = column.type().scalar;
  if (const auto loss = type.fidelity == Fidelity::kLossless ? LossUnderGuess(value, type.kind) : "";
      !loss.empty())
    return Refuse(value, column, fmt::format("{} would be lost, and the type was only guessed", loss));
  switch (type.kind) {
    case ScalarType::kDate:
    case ScalarType::kTimestamp:
    case ScalarType::kTimestampNtz: return AddTime(value, column);
    case ScalarType::kBinary: {
      const auto bytes = value.kind == JsonValue::kString ? FromBase64(value.text) : std::nullopt;
      if (!bytes) return Refuse(value, column, "it is not base64");
      column.AddBytes(*bytes);
      return true;
    }
    case ScalarType::kDecimal: {
      const auto exact = ParseDecimal(value.text, type.precision, type.scale, Rounding::kExact);
      if (!exact)
        return Refuse(value, column,
                      ParseDecimal(value.text, type.precision, type.scale) ? "it would be rounded" : "");
      column.AddInteger(*exact);
      return true;
    }
    default: break;
  }
  // "7.0" is as good as 7.0.
  const bool converted = Convert(value, type, zone_, scalar_) ||
                         (type.kind == ScalarType::kInteger &&
                          Convert({JsonValue::kNumber, {}, value.text}, type, zone_, scalar_));
  const bool is_real = type.kind == ScalarType::kFloat || type.kind == ScalarType::kDouble;
  if (!converted && is_real && ParseDouble(value.text)) return Refuse(value, column, "it would be rounded");
  // Java would also read 30d and 1f as numbers.
  if (!converted ||
      (is_real && !std::isnan(scalar_.real) && std::isinf(scalar_.real) != IsLetter(Trim(value.text).back())))
    return Refuse(value, column);
  column.Add(scalar_);
  return true;
}

}  // namespace lakepipe::formats

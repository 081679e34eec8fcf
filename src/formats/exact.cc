#include "formats/exact.h"

#include <cmath>

#include "base/text.h"

namespace lakepipe::formats {
namespace {

constexpr int64_t kFirstMicros = -62'135'596'800 * kMicrosPerSecond;  // The year 1.
constexpr int64_t kEndMicros = 253'402'300'800 * kMicrosPerSecond;    // The year 10000.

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
    if (micros < kFirstMicros || micros >= kEndMicros)
      return Refuse(value, column,
                    "it lies outside the years 1 to 9999 in the unit of json.timestamp_format");
    column.AddInteger(micros);
    return true;
  }
  const std::string iso = RespellTimestamp(value.text);
  if (!iso.empty() && AddIsoTime(iso, column)) return true;
  return Refuse(value, column,
                ParseLocalTimestamp(iso) ? "its offset would be lost; declare the column as TIMESTAMP"
                                         : "write the year first, as in 2026-03-02T10:00:00Z");
}

bool ExactConverter::Add(const JsonValue& value, ColumnBuilder& column) {
  const ScalarType& type = column.type().scalar;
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
  // Java would also read 30d and 1f as numbers.
  const bool real = converted && (type.kind == ScalarType::kFloat || type.kind == ScalarType::kDouble);
  if (!converted ||
      (real && !std::isnan(scalar_.real) && std::isinf(scalar_.real) != IsLetter(Trim(value.text).back())))
    return Refuse(value, column);
  column.Add(scalar_);
  return true;
}

}  // namespace lakepipe::formats

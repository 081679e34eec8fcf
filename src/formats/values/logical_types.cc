#include "formats/values/logical_types.h"

#include <ranges>

#include "base/error.h"
#include "formats/values/digits.h"
#include "formats/values/value_types.h"

namespace lakepipe::formats {
namespace {

const std::pair<std::string_view, LogicalType> kLogicalTypes[] = {
    {"io.debezium.time.Date", {LogicalType::kDate}},
    {"io.debezium.time.Time", {LogicalType::kTime, 3}},
    {"io.debezium.time.MicroTime", {LogicalType::kTime, 6}},
    {"io.debezium.time.NanoTime", {LogicalType::kTime, 9}},
    {"io.debezium.time.Timestamp", {LogicalType::kWallClock, 3}},
    {"io.debezium.time.MicroTimestamp", {LogicalType::kWallClock, 6}},
    {"io.debezium.time.NanoTimestamp", {LogicalType::kWallClock, 9}},
    {"io.debezium.time.ZonedTimestamp", {LogicalType::kZoned}},
    {"io.debezium.data.VariableScaleDecimal", {LogicalType::kScaledDecimal}},
    {"io.debezium.data.Json", {LogicalType::kJson}},
    {"io.debezium.data.Bits", {LogicalType::kBits}},
    {"org.apache.kafka.connect.data.Decimal", {LogicalType::kDecimal}},
    {"org.apache.kafka.connect.data.Date", {LogicalType::kDate}},
    {"org.apache.kafka.connect.data.Time", {LogicalType::kTime, 3}},
    {"org.apache.kafka.connect.data.Timestamp", {LogicalType::kInstant, 3}}};

// A longer string of bits is one of varying length, whose own is not sent.
constexpr int kMostPaddedBits = 1 << 16;

// PostgreSQL's, in milliseconds or days. In smaller units they are the ends of the integers.
bool IsInfinite(const LogicalType& type, int64_t count) {
  if (type.kind == LogicalType::kDate) return count == 2'146'033'979 || count == -2'147'472'691;
  return count >= 9'223'372'036'825'200'000 || count <= -9'223'372'036'832'400'000;
}

// MySQL's may be negative, or longer than a day.
std::string SpellTimeOfDay(Int128 nanos) {
  const Int128 size = nanos < 0 ? -nanos : nanos;
  const auto seconds = static_cast<int64_t>(size / 1'000'000'000);
  const auto fraction = static_cast<int64_t>(size % 1'000'000'000);
  return fmt::format("{}{:02}:{:02}:{:02}{}", nanos < 0 ? "-" : "", seconds / 3600, seconds / 60 % 60,
                     seconds % 60,
                     fraction == 0          ? ""
                     : fraction % 1000 == 0 ? fmt::format(".{:06}", fraction / 1000)
                                            : fmt::format(".{:09}", fraction));
}

}  // namespace

LogicalType LogicalNamed(std::string_view name) {
  for (const auto& [known, type] : kLogicalTypes) {
    if (known == name) return type;
  }
  return {};
}

LogicalType ParseLogicalType(std::string_view text) {
  const size_t open = text.find('(');
  const std::string_view name = Trim(text.substr(0, open));
  const bool has_size = open != text.npos;
  const int64_t size = has_size && text.ends_with(')')
                           ? ParseInteger(text.substr(open + 1, text.size() - open - 2)).value_or(-1)
                           : -1;
  Strings names;
  for (auto [known, type] : kLogicalTypes) {
    const std::string last(known.substr(known.rfind('.') + 1));
    if (!std::ranges::contains(names, last)) names.push_back(last);
    if (!EqualsIgnoreCase(name, last) && name != known) continue;
    if (has_size && (size < 0 || size > INT32_MAX)) break;
    if (has_size) type.size = size;
    return type;
  }
  throw Error(kInvalid, "'{}' is no logical type of Debezium's", Excerpt(text))
      .Hint("{}", Suggest(name, names, "They are " + Join(names)));
}

std::optional<ValueType> ColumnFor(const LogicalType& type, std::optional<int> precision) {
  switch (type.kind) {
    case LogicalType::kDecimal:
      return DecimalOf(precision.value_or(kMaxDecimalPrecision), type.size.value_or(0));
    case LogicalType::kDate: return Plain(ScalarType::kDate);
    // A table's timestamps end at microseconds.
    case LogicalType::kWallClock:
      return Plain(type.digits > 6 ? ScalarType::kString : ScalarType::kTimestampNtz);
    case LogicalType::kInstant:
    case LogicalType::kZoned: return Plain(ScalarType::kTimestamp);
    case LogicalType::kScaledDecimal:
    case LogicalType::kTime:
    case LogicalType::kBits: return Plain(ScalarType::kString);
    default: return std::nullopt;
  }
}

std::string SpellCount(const LogicalType& type, int64_t count) {
  const bool is_date = type.kind == LogicalType::kDate;
  const Int128 nanos = count * (is_date ? Int128{kMicrosPerDay} * 1000 : PowerOfTen(9 - type.digits));
  if (type.kind == LogicalType::kTime) return SpellTimeOfDay(nanos);
  if (IsInfinite(type, count)) return count < 0 ? "-infinity" : "infinity";
  const auto rest = static_cast<int>((nanos % 1000 + 1000) % 1000);
  const Int128 micros = (nanos - rest) / 1000;
  // Not as a number, which might be read in another unit.
  if (micros < kFirstEpochMicros || micros >= kEndEpochMicros)
    return fmt::format("{}, which is outside the years 1 to 9999", count);
  if (is_date) return FormatDate(count);
  const std::string text = ReplaceAll(FormatTimestamp(static_cast<int64_t>(micros)), " ", "T");
  if (rest == 0) return text + "Z";
  return fmt::format("{}{}{:03}Z", text, text.contains('.') ? "" : ".000000", rest);
}

std::string SpellBits(const LogicalType& type, std::string_view bytes) {
  std::string bits;
  for (const char byte : bytes | std::views::reverse)
    bits += fmt::format("{:08b}", static_cast<uint8_t>(byte));
  bits.erase(0, bits.find('1'));
  const int length = type.size.value_or(INT32_MAX);
  return fmt::format("{:0>{}}", bits, length > 0 && length <= kMostPaddedBits ? length : 1);
}

std::optional<std::string> BitsAsNumber(std::string_view bytes) {
  return DecimalText('\0' + std::string(bytes.rbegin(), bytes.rend()), 0);
}

std::string AsJsonText(std::string_view text) {
  return JsonReader().Read(text) ? std::string(text) : JsonQuote(text);
}

}  // namespace lakepipe::formats

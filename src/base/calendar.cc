#include "base/calendar.h"

#include <array>
#include <chrono>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace lakepipe {
namespace {

namespace chrono = std::chrono;

// The Gregorian calendar repeats every 400 years, which stretches <chrono>'s 16-bit years.
constexpr int64_t kDaysPerCycle = 146'097;
constexpr int64_t kMaxYear = 290'000;

class Cursor {
 public:
  explicit Cursor(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  bool Skip(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool Digits(size_t least, size_t most, int& value) {
    size_t count = 0;
    for (value = 0; count < most && count < rest_.size() && IsDigit(rest_[count]); ++count) {
      value = value * 10 + (rest_[count] - '0');
    }
    rest_.remove_prefix(count);
    return count >= least;
  }

  // Takes "2026-03-02T10:00:00" in one go, as year, month, day, hour, minute and second.
  bool FullDateAndTime(std::array<int, 6>& parts) {
    constexpr size_t kLength = 19;
    if (rest_.size() < kLength || rest_[4] != '-' || rest_[7] != '-' ||
        (rest_[10] != 'T' && rest_[10] != ' ') || rest_[13] != ':' || rest_[16] != ':')
      return false;
    bool all_digits = true;
    const auto pair = [&](size_t at) {
      all_digits &= IsDigit(rest_[at]) && IsDigit(rest_[at + 1]);
      return (rest_[at] - '0') * 10 + (rest_[at + 1] - '0');
    };
    parts = {pair(0) * 100 + pair(2), pair(5), pair(8), pair(11), pair(14), pair(17)};
    if (all_digits) rest_.remove_prefix(kLength);
    return all_digits;
  }

  int64_t FractionInMicros() {
    int64_t micros = 0;
    for (int unit = 100'000; !done() && IsDigit(rest_[0]); unit /= 10, rest_.remove_prefix(1)) {
      micros += int64_t{rest_[0] - '0'} * unit;
    }
    return micros;
  }

 private:
  std::string_view rest_;
};

// Leaves the cursor at the end, or just after the separator that follows a whole date.
std::optional<int32_t> ReadDate(Cursor& cursor) {
  const bool negative = cursor.Skip('-');
  if (!negative) cursor.Skip('+');
  int year = 0;
  CivilDate date;
  if (!cursor.Digits(4, 6, year)) return std::nullopt;
  date.year = negative ? -year : year;
  if (!cursor.done() && !(cursor.Skip('-') && cursor.Digits(1, 2, date.month))) return std::nullopt;
  if (!cursor.done() && !(cursor.Skip('-') && cursor.Digits(1, 2, date.day))) return std::nullopt;
  if (!cursor.done() && !cursor.Skip('T') && !cursor.Skip(' ')) return std::nullopt;
  return DaysFromDate(date);
}

// Leaves the cursor at the zone, if there is one.
std::optional<int64_t> ReadLocalTimestamp(Cursor& cursor) {
  std::array<int, 6> parts{};
  auto& [year, month, day, hour, minute, second] = parts;
  std::optional<int32_t> days;
  bool has_seconds = cursor.FullDateAndTime(parts);
  if (has_seconds) {
    days = DaysFromDate({year, month, day});
  } else {
    parts = {};
    days = ReadDate(cursor);
    if (!cursor.done() && !cursor.Digits(1, 2, hour)) return std::nullopt;
    if (!cursor.done() && !(cursor.Skip(':') && cursor.Digits(1, 2, minute))) return std::nullopt;
    has_seconds = cursor.Skip(':');
    if (has_seconds && !cursor.Digits(1, 2, second)) return std::nullopt;
  }
  const int64_t fraction = has_seconds && cursor.Skip('.') ? cursor.FractionInMicros() : 0;
  if (!days || hour > 23 || minute > 59 || second > 59) return std::nullopt;
  return *days * kMicrosPerDay + hour * kMicrosPerHour + minute * kMicrosPerMinute +
         second * kMicrosPerSecond + fraction;
}

std::optional<int64_t> ParseOffset(std::string_view name) {
  if (name == "Z") return 0;
  for (const std::string_view prefix : {"UTC", "GMT", "UT"}) {
    if (!EqualsIgnoreCase(name.substr(0, prefix.size()), prefix)) continue;
    name.remove_prefix(prefix.size());
    if (name.empty()) return 0;
    break;
  }
  Cursor cursor(name);
  const bool negative = cursor.Skip('-');
  int hours = 0;
  int minutes = 0;
  int seconds = 0;
  if (!(negative || cursor.Skip('+')) || !cursor.Digits(1, 2, hours)) return std::nullopt;
  for (int* part : {&minutes, &seconds}) {
    if (!cursor.done() && !cursor.Digits(cursor.Skip(':') ? 1 : 2, 2, *part)) return std::nullopt;
  }
  if (!cursor.done() || hours > 18 || minutes > 59 || seconds > 59) return std::nullopt;
  return (hours * kMicrosPerHour + minutes * kMicrosPerMinute + seconds * kMicrosPerSecond) *
         (negative ? -1 : 1);
}

const chrono::time_zone* AsRegion(const void* region) {
  return static_cast<const chrono::time_zone*>(region);
}

chrono::seconds SecondsOf(int64_t micros) { return chrono::seconds(FloorDivide(micros, kMicrosPerSecond)); }

}  // namespace

CivilDate DateFromDays(int64_t days) {
  const chrono::year_month_day date{chrono::sys_days(chrono::days(FloorModulo(days, kDaysPerCycle)))};
  return {static_cast<int>(date.year()) + 400 * FloorDivide(days, kDaysPerCycle),
          static_cast<int>(static_cast<unsigned>(date.month())),
          static_cast<int>(static_cast<unsigned>(date.day()))};
}

std::optional<int32_t> DaysFromDate(const CivilDate& date) {
  const int64_t cycles = date.year >= 0 && date.year <= 9999 ? 0 : FloorDivide(date.year, 400);
  const auto in_cycle = chrono::year(static_cast<int>(date.year - 400 * cycles)) / date.month / date.day;
  if (std::abs(date.year) > kMaxYear || date.month < 1 || date.month > 12 || date.day < 1 || date.day > 31 ||
      !in_cycle.ok()) {
    return std::nullopt;
  }
  return chrono::sys_days(in_cycle).time_since_epoch().count() + kDaysPerCycle * cycles;
}

std::optional<TimeZone> TimeZone::Find(std::string_view name) {
  TimeZone zone;
  if (const auto offset = ParseOffset(name)) {
    zone.offset_ = *offset;
    return zone;
  }
  try {
    zone.region_ = chrono::locate_zone(name);
    return zone;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

TimeZone TimeZone::Named(std::string_view name) {
  if (const auto zone = Find(name)) return *zone;
  throw Error(kInvalid, "unknown time zone '{}'", Excerpt(name))
      .Hint("Use a region such as 'Europe/Oslo' or an offset such as '+08:00'");
}

int64_t TimeZone::ToLocal(int64_t utc) const {
  const chrono::seconds seconds = SecondsOf(utc);
  if (region_ != nullptr &&
      (seconds.count() < valid_from_seconds_ || seconds.count() >= valid_until_seconds_)) {
    const chrono::sys_info info = AsRegion(region_)->get_info(chrono::sys_seconds(seconds));
    offset_ = info.offset.count() * kMicrosPerSecond;
    valid_from_seconds_ = info.begin.time_since_epoch().count();
    valid_until_seconds_ = info.end.time_since_epoch().count();
  }
  return utc + offset_;
}

int64_t TimeZone::ToUtc(int64_t local) const {
  if (region_ == nullptr) return local - offset_;
  // No zone changes its offset twice in two days, so these are the only candidates.
  const auto offset_at = [&](int64_t utc) { return ToLocal(utc) - utc; };
  const int64_t before = offset_at(local - kMicrosPerDay);
  const int64_t after = offset_at(local + kMicrosPerDay);
  if (before == after || offset_at(local - before) == before || offset_at(local - after) != after) {
    return local - before;
  }
  return local - after;
}

std::string TimeZone::Abbreviation(int64_t utc) const {
  if (region_ != nullptr) return AsRegion(region_)->get_info(chrono::sys_seconds(SecondsOf(utc))).abbrev;
  const int64_t minutes = std::abs(offset_) / kMicrosPerMinute;
  return is_utc() ? "UTC" : fmt::format("{}{:02}:{:02}", offset_ < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

// It runs for each record, and its parts cost more to call than to do.
[[gnu::flatten]] std::optional<int64_t> ParseTimestamp(std::string_view text, const TimeZone& zone) {
  Cursor cursor(Trim(text));
  const auto local = ReadLocalTimestamp(cursor);
  if (!local || cursor.rest() == "Z") return local;
  if (cursor.done()) return zone.ToUtc(*local);
  const auto written = TimeZone::Find(Trim(cursor.rest()));
  return written ? std::optional(written->ToUtc(*local)) : std::nullopt;
}

std::optional<int64_t> ParseLocalTimestamp(std::string_view text) {
  Cursor cursor(Trim(text));
  const auto local = ReadLocalTimestamp(cursor);
  return cursor.done() || TimeZone::Find(Trim(cursor.rest())) ? local : std::nullopt;
}

std::optional<int32_t> ParseDate(std::string_view text) {
  Cursor cursor(Trim(text));
  return ReadDate(cursor);
}

std::optional<int64_t> ParseTimeOfDay(std::string_view text) {
  constexpr size_t kFractionDigits = 6;
  text = Trim(text);
  const std::string_view fraction = text.contains('.') ? text.substr(text.find('.') + 1) : "";
  const bool is_finer = fraction.find_first_not_of('0', kFractionDigits) != std::string_view::npos;
  if (is_finer || !text.contains(':') || text.find_first_not_of("0123456789:.") != std::string_view::npos)
    return std::nullopt;
  return ParseLocalTimestamp("1970-01-01 " + std::string(text));
}

std::string FormatTimeOfDay(int64_t micros) {
  const std::string timestamp = FormatTimestamp(micros);
  return timestamp.substr(timestamp.find(' ') + 1);
}

std::string FormatDate(int64_t days) {
  const CivilDate date = DateFromDays(days);
  const std::string_view sign = date.year < 0 ? "-" : date.year > 9999 ? "+" : "";
  return fmt::format("{}{:04}-{:02}-{:02}", sign, std::abs(date.year), date.month, date.day);
}

std::string FormatTimestamp(int64_t local) {
  const int64_t time = FloorModulo(local, kMicrosPerDay);
  const std::string text =
      fmt::format("{} {:02}:{:02}:{:02}", FormatDate(FloorDivide(local, kMicrosPerDay)),
                  time / kMicrosPerHour, time / kMicrosPerMinute % 60, time / kMicrosPerSecond % 60);
  return time % kMicrosPerSecond == 0 ? text : fmt::format("{}.{:06}", text, time % kMicrosPerSecond);
}

}  // namespace lakepipe

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Dates are days, and timestamps microseconds, since 1970-01-01 in the proleptic Gregorian calendar.
namespace lakepipe {

inline constexpr int64_t kMicrosPerSecond = 1'000'000;
inline constexpr int64_t kMicrosPerMinute = 60 * kMicrosPerSecond;
inline constexpr int64_t kMicrosPerHour = 60 * kMicrosPerMinute;
inline constexpr int64_t kMicrosPerDay = 24 * kMicrosPerHour;

struct CivilDate {
  int64_t year = 1970;
  int month = 1;
  int day = 1;
};

CivilDate DateFromDays(int64_t days);
// Nothing for a date that does not exist.
std::optional<int32_t> DaysFromDate(const CivilDate& date);

// Cheap to copy. Not thread-safe, because it remembers the last offset that it looked up.
class TimeZone {
 public:
  TimeZone() = default;
  // Takes a region such as "Europe/Oslo", "UTC", or an offset such as "+08:00" or "GMT+8".
  static std::optional<TimeZone> Find(std::string_view name);
  // Like Find, but throws.
  static TimeZone Named(std::string_view name);

  bool is_utc() const { return region_ == nullptr && offset_ == 0; }
  int64_t ToLocal(int64_t utc) const;
  // A local time in a gap moves forward; one that occurs twice is the earlier.
  int64_t ToUtc(int64_t local) const;
  std::string Abbreviation(int64_t utc) const;

 private:
  const void* region_ = nullptr;  // A std::chrono::time_zone, kept out of this header for compile time.
  mutable int64_t offset_ = 0;
  mutable int64_t valid_from_seconds_ = 0;
  mutable int64_t valid_until_seconds_ = 0;
};

// Spark's spellings: 2026, 2026-3, 2026-03-02, then [T ]8:00[:00[.123456]] and a zone. Text without a
// zone is read in `zone`.
std::optional<int64_t> ParseTimestamp(std::string_view text, const TimeZone& zone);
// The same spellings, ignoring a zone in the text.
std::optional<int64_t> ParseLocalTimestamp(std::string_view text);
std::optional<int32_t> ParseDate(std::string_view text);

// 8:00[:00[.123456]], in microseconds since midnight.
std::optional<int64_t> ParseTimeOfDay(std::string_view text);

// 08:00:00, with six more digits when there is a fraction.
std::string FormatTimeOfDay(int64_t micros);
std::string FormatDate(int64_t days);
// 2026-03-02 08:00:00, with six more digits when there is a fraction.
std::string FormatTimestamp(int64_t local);

}  // namespace lakepipe

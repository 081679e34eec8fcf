#pragma once

#include <array>
#include <cstring>

#include "base/calendar.h"
#include "formats/columns/usual_values.h"

namespace lakepipe::formats {

// A topic's timestamps mostly share their minute with the last, so only the seconds need reading.
class MinuteCache {
 public:
  // Takes "2026-03-02T10:00:07.125Z" with its quotes, and up to six digits after the point. Returns what
  // follows, or null, having added nothing. JsonReader::kPadding readable bytes follow `quote`.
  [[gnu::always_inline]] const char* Add(const char* quote, ColumnBuilder& column) {
    static constexpr std::array<int64_t, 7> kMicrosOfDigit = {0, 100'000, 10'000, 1000, 100, 10, 1};
    if (std::memcmp(quote, text_.data(), kShape.size()) != 0 && !Learn(quote)) return nullptr;
    const char* at = quote + kShape.size();
    uint64_t seconds = 0;
    uint64_t fraction = 0;
    if (ReadDigits(at, 2, seconds) != at + 2 || seconds > 59) return nullptr;
    at += 2;
    int64_t micros = micros_ + static_cast<int64_t>(seconds) * kMicrosPerSecond;
    if (*at == '.') {
      const char* first = at + 1;
      if ((at = ReadDigits(first, 6, fraction)) == first) return nullptr;
      micros += static_cast<int64_t>(fraction) * kMicrosOfDigit[at - first];
    }
    if (at[0] != 'Z' || at[1] != '"') return nullptr;
    column.AddInteger(micros);
    return at + 2;
  }

 private:
  static constexpr std::string_view kShape = "\"0000-00-00T00:00:";

  bool Learn(const char* quote) {
    const auto fits = [](char shape, char c) { return shape == '0' ? IsDigit(c) : c == shape; };
    if (!std::ranges::equal(kShape, std::string_view(quote, kShape.size()), fits)) return false;
    std::array<char, 20> whole{};
    std::ranges::copy(std::string_view("00Z"), std::copy_n(quote + 1, kShape.size() - 1, whole.begin()));
    const auto micros = ParseTimestamp({whole.data(), whole.size()}, TimeZone());
    if (!micros) return false;
    std::copy_n(quote, kShape.size(), text_.begin());
    micros_ = *micros;
    return true;
  }

  std::string text_ = "\"1970-01-01T00:00:";
  int64_t micros_ = 0;
};

}  // namespace lakepipe::formats

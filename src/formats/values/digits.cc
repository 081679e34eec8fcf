#include "formats/values/digits.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace lakepipe::formats {
namespace {

// No DOUBLE has more.
constexpr size_t kMostSignificantDigits = 767;
// Beyond this scale an exponent is written, rather than so many zeros.
constexpr int kMostPlainScale = 1000;

// Without the point, the exponent, and the zeros at both ends.
std::string SignificantDigits(std::string_view number) {
  std::string digits;
  for (const char c : number.substr(0, number.find_first_of("eE"))) {
    if (IsDigit(c) && (c != '0' || !digits.empty())) digits += c;
  }
  digits.resize(digits.find_last_not_of('0') + 1);
  return digits;
}

template <typename Real>
bool PrintsAs(std::string_view text, Real nearest) {
  const std::string digits = SignificantDigits(text);
  if (digits.empty()) return true;
  if (!std::isfinite(nearest) || digits.size() > kMostSignificantDigits) return false;
  return digits == SignificantDigits(fmt::format("{}", nearest)) ||
         digits == SignificantDigits(fmt::format("{:.{}e}", nearest, digits.size() - 1));
}

void Negate(std::string& big_endian) {
  int carry = 1;
  for (auto byte = big_endian.rbegin(); byte != big_endian.rend(); ++byte) {
    const int sum = static_cast<unsigned char>(~*byte) + carry;
    *byte = static_cast<char>(sum);
    carry = sum >> 8;
  }
}

// Returns the remainder.
int DivideByTen(std::string& big_endian) {
  int rest = 0;
  for (char& byte : big_endian) {
    rest = rest * 256 + static_cast<unsigned char>(byte);
    byte = static_cast<char>(rest / 10);
    rest %= 10;
  }
  big_endian.erase(0, big_endian.find_first_not_of('\0'));
  return rest;
}

}  // namespace

bool KeepsDigits(std::string_view text, float nearest) { return PrintsAs(text, nearest); }
bool KeepsDigits(std::string_view text, double nearest) { return PrintsAs(text, nearest); }

bool HasNanoseconds(std::string_view timestamp) {
  const size_t point = timestamp.find_first_of(".,", timestamp.find(':'));
  if (point == std::string_view::npos) return false;
  std::string_view fraction = timestamp.substr(point + 1);
  fraction = fraction.substr(0, fraction.find_first_not_of("0123456789"));
  return fraction.find_first_not_of('0', 6) != std::string_view::npos;
}

std::optional<std::string> DecimalText(std::string_view big_endian, int scale) {
  if (big_endian.size() > kDecimalBytes) return std::nullopt;
  const bool negative = !big_endian.empty() && (big_endian[0] & 0x80) != 0;
  std::string magnitude(big_endian);
  if (negative) Negate(magnitude);
  const bool plain = scale >= 0 && scale <= kMostPlainScale;
  std::string text;
  while (!magnitude.empty() || std::ssize(text) <= (plain ? scale : 0))
    text += static_cast<char>('0' + DivideByTen(magnitude));
  if (plain && scale > 0) text.insert(scale, 1, '.');
  if (negative) text += '-';
  std::ranges::reverse(text);
  return plain ? text : fmt::format("{}E{}", text, -int64_t{scale});
}

}  // namespace lakepipe::formats

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Numbers to and from text, by Spark's ANSI rules. Parsers ignore surrounding white space.
namespace lakepipe {

using Int128 = __int128;
inline constexpr int kMaxDecimalPrecision = 38;

Int128 PowerOfTen(int exponent);

std::optional<int64_t> ParseInteger(std::string_view text);
std::optional<double> ParseDouble(std::string_view text);
std::optional<float> ParseFloat(std::string_view text);
std::optional<bool> ParseBoolean(std::string_view text);

enum class Rounding { kHalfUp, kTruncate, kExact };
// The unscaled value; nothing when the text is no number or does not fit. Takes exponents.
std::optional<Int128> ParseDecimal(std::string_view text, int precision, int scale,
                                   Rounding rounding = Rounding::kHalfUp);

std::string FormatDecimal(Int128 unscaled, int scale);
// From big-endian two's complement. Bytes before the last 16 are ignored.
Int128 DecodeDecimal(std::string_view bytes);
// As Java prints them: 1.0, 1.0E10, NaN.
std::string FormatDouble(double value);
std::string FormatFloat(float value);

// "512MB", "1.5 GiB" or a count of bytes. Units are powers of 1024.
std::optional<int64_t> ParseByteSize(std::string_view text);
// "10 seconds", "250ms" or "1 minute 30 seconds", in microseconds.
std::optional<int64_t> ParseDuration(std::string_view text);

constexpr int64_t FloorDivide(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}
constexpr int64_t FloorModulo(int64_t value, int64_t divisor) {
  return value % divisor + (value % divisor < 0 ? divisor : 0);
}

}  // namespace lakepipe

#include "base/numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace lakepipe {
namespace {

std::string_view WithoutPlus(std::string_view text) {
  text = Trim(text);
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  return text;
}

template <typename Float>
std::optional<Float> ParseFloating(std::string_view text) {
  text = WithoutPlus(text);
  Float value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string_view rest = text.substr(stop - text.data());
  const bool java_suffix = rest.size() == 1 && std::string_view("dDfF").contains(rest[0]);
  if (error == std::errc::invalid_argument || !(rest.empty() || java_suffix)) return std::nullopt;
  if (error == std::errc::result_out_of_range) {
    // Too large is infinite and too small is zero, which from_chars leaves to us.
    return static_cast<Float>(std::strtod(std::string(text).c_str(), nullptr));
  }
  return value;
}

template <typename Float>
std::string FormatFloating(Float value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  const bool plain = value == 0 || (std::abs(value) >= Float(1e-3) && std::abs(value) < Float(1e7));
  std::array<char, 64> buffer{};
  const auto style = plain ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string_view text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value, style).ptr);
  const size_t exponent = text.find('e');
  std::string out(text.substr(0, exponent));
  if (!out.contains('.')) out += ".0";
  return plain ? out : fmt::format("{}E{}", out, *ParseInteger(text.substr(exponent + 1)));
}

}  // namespace

Int128 PowerOfTen(int exponent) {
  static constexpr auto kPowers = [] {
    std::array<Int128, kMaxDecimalPrecision + 1> powers{1};
    for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
    return powers;
  }();
  return kPowers.at(exponent);
}

std::optional<int64_t> ParseInteger(std::string_view text) {
  text = WithoutPlus(text);
  int64_t value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || stop != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<double> ParseDouble(std::string_view text) { return ParseFloating<double>(text); }
std::optional<float> ParseFloat(std::string_view text) { return ParseFloating<float>(text); }

std::optional<bool> ParseBoolean(std::string_view text) {
  const std::string word = Lower(Trim(text));
  if (word == "true" || word == "t" || word == "yes" || word == "y" || word == "1") return true;
  if (word == "false" || word == "f" || word == "no" || word == "n" || word == "0") return false;
  return std::nullopt;
}

std::optional<Int128> ParseDecimal(std::string_view text, int precision, int scale, Rounding rounding) {
  text = WithoutPlus(text);
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);

  size_t length = 0;
  std::optional<size_t> point;
  for (; length < text.size() && (IsDigit(text[length]) || (text[length] == '.' && !point)); ++length) {
    if (text[length] == '.') point = length;
  }
  if (length == (point ? 1U : 0U)) return std::nullopt;
  int64_t exponent = 0;
  if (length < text.size()) {
    const std::string_view digits = text.substr(length + 1);
    const auto parsed = ParseInteger(digits);
    if ((text[length] != 'e' && text[length] != 'E') || !parsed || Trim(digits) != digits)
      return std::nullopt;
    exponent = std::clamp<int64_t>(*parsed, INT32_MIN, INT32_MAX);
  }

  // How many more digits lie left of the unscaled value's own point.
  int64_t wanted = static_cast<int64_t>(point.value_or(length)) + exponent + scale;
  const Int128 too_large_to_shift = PowerOfTen(precision - 1);
  Int128 value = 0;
  for (const char c : text.substr(0, length)) {
    if (c == '.') continue;
    if (wanted > 0) {
      if (value >= too_large_to_shift) return std::nullopt;
      value = value * 10 + (c - '0');
    } else if (rounding == Rounding::kExact && c != '0') {
      return std::nullopt;
    } else if (wanted == 0 && rounding == Rounding::kHalfUp && c >= '5') {
      if (++value >= PowerOfTen(precision)) return std::nullopt;
    }
    --wanted;
  }
  for (; wanted > 0 && value != 0; --wanted) {
    if (value >= too_large_to_shift) return std::nullopt;
    value *= 10;
  }
  return negative ? -value : value;
}

std::string FormatDecimal(Int128 unscaled, int scale) {
  std::string digits = fmt::format("{:0{}}", unscaled < 0 ? -unscaled : unscaled, scale + 1);
  if (scale > 0) digits.insert(digits.size() - scale, 1, '.');
  return unscaled < 0 ? "-" + digits : digits;
}

std::string FormatDouble(double value) { return FormatFloating(value); }
std::string FormatFloat(float value) { return FormatFloating(value); }

std::optional<int64_t> ParseByteSize(std::string_view text) {
  text = Trim(text);
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = ParseDouble(text.substr(0, digits));
  const std::string unit = Lower(Trim(text.substr(digits)));
  size_t power = 0;
  if (!unit.empty() && unit != "b") {
    power = std::string_view("kmgt").find(unit[0]) + 1;
    if (power == 0 || (unit.size() > 1 && unit.substr(1) != "b" && unit.substr(1) != "ib"))
      return std::nullopt;
  }
  if (!number) return std::nullopt;
  const double bytes = std::ldexp(*number, static_cast<int>(10 * power));
  if (bytes > 1e18) return std::nullopt;
  return static_cast<int64_t>(bytes);
}

std::optional<int64_t> ParseDuration(std::string_view text) {
  static const std::pair<Strings, int64_t> kUnits[] = {
      {SplitList("us,micro,microsecond"), 1},  {SplitList("ms,milli,millisecond"), 1000},
      {SplitList("s,sec,second"), 1'000'000},  {SplitList("m,min,minute"), 60'000'000},
      {SplitList("h,hr,hour"), 3'600'000'000}, {SplitList("d,day"), 86'400'000'000}};
  const auto take = [&](const auto& belongs) {
    text = Trim(text);
    const std::string_view taken(text.begin(), std::ranges::find_if_not(text, belongs));
    text.remove_prefix(taken.size());
    return taken;
  };
  Int128 micros = 0;
  do {
    const auto millionths = ParseDecimal(take([](char c) { return IsDigit(c) || c == '.'; }), 24, 6);
    std::string word = Lower(take(IsLetter));
    if (word.size() > 2 && word.ends_with('s')) word.pop_back();
    const auto* unit =
        std::ranges::find_if(kUnits, [&](const auto& one) { return std::ranges::contains(one.first, word); });
    if (!millionths || unit == std::end(kUnits)) return std::nullopt;
    micros += *millionths * unit->second / 1'000'000;
  } while (!Trim(text).empty() && micros <= INT64_MAX);
  return micros <= INT64_MAX ? std::optional<int64_t>(micros) : std::nullopt;
}

Int128 DecodeDecimal(std::string_view bytes) {
  Int128 value = !bytes.empty() && (bytes[0] & 0x80) != 0 ? -1 : 0;
  for (const char byte : bytes) value = (value << 8) | static_cast<unsigned char>(byte);
  return value;
}

}  // namespace lakepipe

#include <arrow/util/decimal.h>

#include <charconv>
#include <cmath>
#include <map>

#include "base/arrow/status.h"
#include "query/native/native.h"

namespace lakepipe::query {
namespace {

using arrow::Decimal256;

// The arguments are the operands, and the bits of the result's type.
template <char kOperation>
void IntegerArithmetic(NativeCall& call) {
  const Int128 left = call.Long(0);
  const Int128 right = call.Long(1);
  const Int128 result = kOperation == '+' ? left + right : kOperation == '-' ? left - right : left * right;
  const Int128 bound = Int128{1} << (call.Long(2) - 1);
  if (result >= -bound && result < bound) return call.ReturnInteger(result);
  call.Fail(fmt::format("{} {} {} overflows an integer of {} bits; cast an operand to a wider type",
                        call.Long(0), kOperation, call.Long(1), call.Long(2)));
}

struct Wide {
  Decimal256 unscaled;
  int32_t scale = 0;

  explicit Wide(std::string_view text) {
    int32_t precision = 0;
    Check(Decimal256::FromString(text, &unscaled, &precision, &scale));
  }

  void RaiseScale(int32_t wanted) {
    for (; scale < wanted; ++scale) {
      if (!unscaled.FitsInPrecision(Decimal256::kMaxPrecision - 1))
        throw Error(kBadValue, "the decimal result is too large");
      unscaled *= 10;
    }
  }
};

// Decimal arithmetic whose exact result can pass 38 digits, in text. The caller rounds it to the scale given.
void DecimalArithmetic(NativeCall& call) {
  const char operation = call.Text(0)[0];
  Wide left(call.Text(1));
  Wide right(call.Text(2));
  if (operation == '*')
    return call.ReturnText(Decimal256(left.unscaled * right.unscaled).ToString(left.scale + right.scale));
  if (operation == '/') {
    left.RaiseScale(static_cast<int32_t>(call.Long(3)) + 1 + right.scale);
    return call.ReturnText(Decimal256(left.unscaled / right.unscaled).ToString(left.scale - right.scale));
  }
  left.RaiseScale(right.scale);
  right.RaiseScale(left.scale);
  const Decimal256 result =
      operation == '%' ? Unwrap(left.unscaled.Divide(right.unscaled)).second
                       : Decimal256(left.unscaled + (operation == '+' ? right.unscaled : -right.unscaled));
  call.ReturnText(result.ToString(left.scale));
}

// Rounds a number's shortest text, as Java's BigDecimal does, to so many places. Ties go up or to even.
void Round(NativeCall& call) {
  const std::string_view text = call.Text(0);
  const size_t exponent_at = std::min(text.find('E'), text.size());
  std::string digits(text.substr(0, exponent_at));
  if (digits.empty() || !IsDigit(digits.back())) return call.ReturnText(text);
  int64_t scale = digits.contains('.') ? std::ssize(digits) - static_cast<int64_t>(digits.find('.')) - 1 : 0;
  if (exponent_at < text.size()) scale -= *ParseInteger(text.substr(exponent_at + 1));
  std::erase(digits, '.');
  const int64_t dropped = scale - call.Long(1);
  if (dropped <= 0) return call.ReturnText(text);
  if (dropped > kMaxDecimalPrecision) return call.ReturnText("0");
  const Int128 value = ParseDecimal(digits, kMaxDecimalPrecision, 0).value();
  const Int128 unit = PowerOfTen(static_cast<int>(dropped));
  const Int128 rest = value < 0 ? -(value % unit) : value % unit;
  Int128 rounded = value / unit;
  if (rest > unit / 2 || (rest == unit / 2 && (call.Long(2) == 0 || rounded % 2 != 0)))
    rounded += value < 0 ? -1 : 1;
  call.ReturnText(fmt::format("{}E{}", rounded, -call.Long(1)));
}

// Reads as many digits as it can, as an unsigned 64-bit number. A negative base writes it with a sign.
void ConvertBase(NativeCall& call) {
  std::string_view text = Trim(call.Text(0));
  const int64_t from = call.Long(1);
  const int64_t to = std::abs(call.Long(2));
  if (text.empty() || from < 2 || from > 36 || to < 2 || to > 36) return;
  bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  uint64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value, static_cast<int>(from)).ec ==
      std::errc::result_out_of_range) {
    return call.Fail(fmt::format("'{}' does not fit 64 bits", Excerpt(text)));
  }
  const bool high = value > INT64_MAX;
  if (call.Long(2) > 0 && negative) value = high ? UINT64_MAX : -value;
  if (call.Long(2) < 0 && high) value = -value;
  negative = call.Long(2) < 0 && (negative || high);
  std::array<char, 64> digits{};
  const std::string_view written(
      digits.data(), std::to_chars(digits.begin(), digits.end(), value, static_cast<int>(to)).ptr);
  call.ReturnText((negative ? "-" : "") + Upper(written));
}

}  // namespace

void AddMathNatives(NativeFunctions& functions) {
  functions.push_back({"add", {kLong, kLong, kLong}, kLong, IntegerArithmetic<'+'>});
  functions.push_back({"subtract", {kLong, kLong, kLong}, kLong, IntegerArithmetic<'-'>});
  functions.push_back({"multiply", {kLong, kLong, kLong}, kLong, IntegerArithmetic<'*'>});
  functions.push_back({"conv", {kText, kLong, kLong}, kText, ConvertBase});
  functions.push_back({"decimal_arithmetic", {kText, kText, kText, kLong}, kText, DecimalArithmetic});
  functions.push_back({"round", {kText, kLong, kLong}, kText, Round});
  // DuckDB's own raise errors where Spark gives NaN or infinity.
  for (const auto& [name, function] : std::map<std::string, double (*)(double)>{{"acos", std::acos},
                                                                                {"acosh", std::acosh},
                                                                                {"asin", std::asin},
                                                                                {"asinh", std::asinh},
                                                                                {"atan", std::atan},
                                                                                {"atanh", std::atanh},
                                                                                {"cos", std::cos},
                                                                                {"cosh", std::cosh},
                                                                                {"expm1", std::expm1},
                                                                                {"ln", std::log},
                                                                                {"log10", std::log10},
                                                                                {"log1p", std::log1p},
                                                                                {"rint", std::rint},
                                                                                {"sin", std::sin},
                                                                                {"sinh", std::sinh},
                                                                                {"sqrt", std::sqrt},
                                                                                {"tan", std::tan},
                                                                                {"tanh", std::tanh}}) {
    functions.push_back({name, {kReal}, kReal, [function](NativeCall& call) {
                           call.ReturnDouble(function(call.Double(0)));
                         }});
  }
  // The C library's own misses exact roots, such as that of 27.
  functions.push_back({"cbrt", {kReal}, kReal, [](NativeCall& call) {
                         call.ReturnDouble(
                             static_cast<double>(std::cbrt(static_cast<long double>(call.Double(0)))));
                       }});
  functions.push_back({"hypot", {kReal, kReal}, kReal, [](NativeCall& call) {
                         call.ReturnDouble(std::hypot(call.Double(0), call.Double(1)));
                       }});
}

}  // namespace lakepipe::query

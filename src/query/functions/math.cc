#include <algorithm>

#include "base/numbers.h"
#include "query/functions/function.h"

namespace lakepipe::query {
namespace {

Value Number(Call& call) {
  return call.args[0].type.is_numeric() ? call.args[0] : call.binder.Coerce(call.args[0], Type::kDouble);
}

Value Round(Call& call) {
  Value value = Number(call);
  const auto places = call.args.size() == 1 ? 0 : ParseInteger(call.Literal(1, "the number of places"));
  if (!places || std::abs(*places) > 400) call.Refuse("a whole number of places");
  Type type = value.type;
  if (type.is_integer() && *places >= 0) return value;
  if (type.kind == Type::kDecimal) {
    const int whole = std::max<int>(type.precision - type.scale + 1, static_cast<int>(1 - *places));
    const int scale = std::clamp(static_cast<int>(*places), 0, type.scale);
    type = Type::Decimal(std::min(whole + scale, kMaxDecimalPrecision), scale);
  }
  Binder& binder = call.binder;
  const Value text = binder.ToText(type.kind == Type::kFloat ? Typed(value.sql, Type::kDouble) : value);
  const Value rounded{
      binder.Native("round", fmt::format("{}, {}, {:d}", text.sql, *places, call.name() == "bround")),
      Type::kString};
  return binder.Cast(
      type.is_integer() ? binder.Cast(rounded, Type::Decimal(kMaxDecimalPrecision, 0)) : rounded, type);
}

Value CeilOrFloor(Call& call) {
  const Value value = Number(call);
  const std::string text = fmt::format("{}({})", call.name() == "floor" ? "floor" : "ceil", value.sql);
  const Type& type = value.type;
  if (type.is_floating()) return call.binder.Narrow(text, Type::kBigInt);
  if (type.is_integer()) return Typed(value.sql, Type::kBigInt);
  return type.scale == 0 ? value : Typed(text, Type::Decimal(type.precision - type.scale + 1, 0));
}

Value Shift(Call& call) {
  Binder& binder = call.binder;
  const Value value =
      binder.Coerce(call.args[0], call.args[0].type.kind == Type::kBigInt ? Type::kBigInt : Type::kInt);
  const int bits = value.type.integer_bits();
  const std::string distance =
      fmt::format("({} & {})", binder.Coerce(call.args[1], Type::kInt).sql, bits - 1);
  if (call.name() == "shiftright") return Typed(value.sql + " >> " + distance, value.type);
  // DuckDB refuses to shift into the sign, so this works in 128 bits and wraps by hand.
  const std::string mask = fmt::format("((1::HUGEINT << {}) - 1)", bits);
  const std::string shifted = fmt::format("(({}::HUGEINT & {}) {} {})", value.sql, mask,
                                          call.name() == "shiftleft" ? "<<" : ">>", distance);
  return Typed(
      fmt::format("xor({0} & {1}, 1::HUGEINT << {2}) - (1::HUGEINT << {2})", shifted, mask, bits - 1),
      value.type);
}

}  // namespace

void AddMathFunctions(FunctionTable& table) {
  table.Add("round bround", 1, 2, Round);
  table.Add("ceil ceiling floor", 1, 1, CeilOrFloor);
  table.Add("shiftleft shiftright shiftrightunsigned", 2, 2, Shift);
  table.Add(
      "acos acosh asin asinh atan atanh cos cosh expm1 rint sin sinh sqrt tan tanh", 1, 1, [](Call& call) {
        return Value{call.binder.Native(call.name(), call.binder.Coerce(call.args[0], Type::kDouble).sql),
                     Type::kDouble};
      });
  table.Add({{"rand random", "-> double", "random()"}}, Function::kVolatile);
  table.Add({
      {"atan2", "double double -> double", "atan2($1, $2)"},
      {"bin", "bigint -> string", "bin($1)"},
      {"bit_count", "integral -> int", "bit_count($1::BIGINT)"},
      {"cbrt", "double -> double", "lp_cbrt($1, $N)"},
      {"conv", "string int int -> string", "lp_conv($1, $2, $3, $E)"},
      {"csc", "double -> double", "1 / lp_sin($1, $E)"},
      {"sec", "double -> double", "1 / lp_cos($1, $E)"},
      {"cot", "double -> double", "1 / lp_tan($1, $E)"},
      {"degrees", "double -> double", "degrees($1)"},
      {"e", "-> double", "exp(1)"},
      {"exp", "double -> double", "exp($1)"},
      {"factorial", "int -> bigint", "CASE WHEN $1 BETWEEN 0 AND 20 THEN factorial($1) END"},
      {"hypot", "double double -> double", "lp_hypot($1, $2, $E)"},
      {"isnan", "double -> boolean", "coalesce(isnan($1), false)"},
      {"ln log", "double -> double", "CASE WHEN $1 > 0 THEN lp_ln($1, $E) END"},
      {"log", "double double -> double",
       "CASE WHEN $1 > 0 AND $2 > 0 THEN lp_ln($2, $E) / lp_ln($1, $E) END"},
      {"log10", "double -> double", "CASE WHEN $1 > 0 THEN lp_log10($1, $E) END"},
      {"log1p", "double -> double", "CASE WHEN $1 > -1 THEN lp_log1p($1, $E) END"},
      {"log2", "double", "log(2, a)"},
      {"nanvl", "double double", "if(isnan(a), b, a)"},
      {"pi", "-> double", "pi()"},
      {"pow power", "double double -> double", "pow($1, $2)"},
      {"radians", "double -> double", "radians($1)"},
      {"sign signum", "double -> double", "CASE WHEN isnan($1) THEN $1 ELSE sign($1) END"},
  });
}

}  // namespace lakepipe::query

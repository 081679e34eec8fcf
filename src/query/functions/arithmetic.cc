#include "base/numbers.h"
#include "query/functions/function.h"

namespace lakepipe::query {
namespace {

// A literal counts only the digits that it has, so 1.5 * 2 is not widened as if 2 were any INT.
Value ToDecimal(const Value& value) {
  if (!value.type.is_integer()) return value;
  const bool literal = value.literal && value.type.kind != Type::kTinyInt;
  return Typed(value.sql, literal ? Type::Decimal(static_cast<int>(value.literal->size()) -
                                                      (value.literal->starts_with('-') ? 1 : 0),
                                                  0)
                                  : AsDecimal(value.type));
}

// Before Spark cuts it to 38 digits.
Type ExactResultType(char operation, const Type& a, const Type& b) {
  const int scale = std::max(a.scale, b.scale);
  if (operation == '*') return Type::Decimal(a.precision + b.precision + 1, a.scale + b.scale);
  if (operation == '%')
    return Type::Decimal(std::min(a.precision - a.scale, b.precision - b.scale) + scale, scale);
  if (operation != '/')
    return Type::Decimal(std::max(a.precision - a.scale, b.precision - b.scale) + scale + 1, scale);
  const int quotient_scale = std::max(6, a.scale + b.precision + 1);
  return Type::Decimal(a.precision - a.scale + b.scale + quotient_scale, quotient_scale);
}

Value WideArithmetic(Binder& binder, char operation, const Value& left, const Value& right,
                     const Type& result, OnError on_error) {
  const std::string args = fmt::format("'{}', {}, {}, {}", operation, binder.ToText(left).sql,
                                       binder.ToText(right).sql, result.scale);
  return binder.Cast({binder.Native("decimal_arithmetic", args, on_error), Type::kString}, result, on_error);
}

Value DecimalArithmetic(Binder& binder, char operation, const Value& left, const Value& right,
                        OnError on_error) {
  Type result = ExactResultType(operation, left.type, right.type);
  if (result.precision <= kMaxDecimalPrecision &&
      (operation == '+' || operation == '-' || operation == '*')) {
    // DuckDB computes in the width of its operands.
    return Typed(
        fmt::format("{} {} {}", Typed(left.sql, Type::Decimal(result.precision, left.type.scale)).sql,
                    operation, right.sql),
        result);
  }
  if (result.precision > kMaxDecimalPrecision) {
    result = Type::Decimal(
        kMaxDecimalPrecision,
        std::max(kMaxDecimalPrecision - (result.precision - result.scale), std::min(result.scale, 6)));
  }
  return WideArithmetic(binder, operation, left, right, result, on_error);
}

Value GuardDivisor(Binder& binder, const Value& dividend, const Value& divisor, const Value& result,
                   OnError on_error) {
  if (divisor.literal && ParseDouble(*divisor.literal).value_or(0) != 0) return result;
  const std::string problem = fmt::format(
      "CASE WHEN {} IS NOT NULL THEN 'division by zero; try_divide gives NULL instead' END", dividend.sql);
  return {fmt::format("CASE WHEN {} = 0 THEN {} ELSE {} END", divisor.sql, binder.Fail(problem, on_error),
                      result.sql),
          result.type};
}

Value TimeArithmetic(Binder& binder, char operation, Value left, Value right) {
  if (operation == '+' && (right.type.is_datetime() || (left.type.is_interval() && right.type.is_textual())))
    std::swap(left, right);
  if (operation == '*' && right.type.is_interval()) std::swap(left, right);
  const bool additive = operation == '+' || operation == '-';
  if (additive && left.type.is_interval() && left.type == right.type)
    return Typed(fmt::format("{} {} {}", left.sql, operation, right.sql), left.type);
  if (left.type.is_interval() && right.type.is_numeric() && (operation == '*' || operation == '/')) {
    return Typed(
        "round(" +
            Arithmetic(binder, operation, {left.sql, Type::kBigInt}, binder.Cast(right, Type::kDouble)).sql +
            ")",
        left.type);
  }
  if (additive && right.type.is_interval() && !left.type.is_interval()) {
    if (operation == '-') right.sql = "(- " + right.sql + ")";
    return ShiftTime(binder, left.type.is_datetime() ? left : binder.Coerce(left, Type::kTimestamp), right);
  }
  if (additive && left.type.kind == Type::kDate && right.type.is_integer()) {
    return binder.Derive(operation == '+' ? "date_add(a, b)" : "date_sub(a, b)", {left, right});
  }
  if (operation == '-' && CommonType(left.type, right.type).value_or(Type()).is_datetime()) {
    return {binder.Derive("timestampdiff(MICROSECOND, a, b)", {right, left}).sql, Type::kDayInterval};
  }
  throw Error(kInvalid, "cannot compute {} {} {}", Upper(left.type.ToString()), operation,
              Upper(right.type.ToString()));
}

// Text takes the other operand's kind of number, as in Spark. So does JSON, but it keeps its fraction.
Value AsNumber(Binder& binder, const Value& value, const Type& other) {
  if (value.type.is_numeric()) return value;
  if (value.type.kind == Type::kNull && other.is_numeric()) return binder.Cast(value, other);
  return binder.Coerce(
      value, value.type.kind == Type::kString && other.is_integer() ? Type::kBigInt : Type::kDouble);
}

Value IntegerDivide(Call& call) {
  const Value left = AsNumber(call.binder, call.args[0], Type::kBigInt);
  const Value right = AsNumber(call.binder, call.args[1], Type::kBigInt);
  if (left.type.is_floating() || right.type.is_floating()) call.Refuse("integers or decimals");
  if (!left.type.is_integer() || !right.type.is_integer())
    return call.binder.Derive("CAST((a - a % b) / b AS BIGINT)", {left, right});
  return GuardDivisor(call.binder, left, right,
                      Typed(fmt::format("{}::BIGINT // {}", left.sql, right.sql), Type::kBigInt),
                      OnError::kFail);
}

}  // namespace

Value DivideDecimals(Binder& binder, const Value& left, const Value& right, const Type& result,
                     OnError on_error) {
  return GuardDivisor(binder, left, right, WideArithmetic(binder, '/', left, right, result, on_error),
                      on_error);
}

Value Arithmetic(Binder& binder, char operation, Value left, Value right, OnError on_error) {
  if (left.type.is_datetime() || left.type.is_interval() || right.type.is_datetime() ||
      right.type.is_interval()) {
    return TimeArithmetic(binder, operation, std::move(left), std::move(right));
  }
  const Type left_type = left.type;
  left = AsNumber(binder, left, right.type);
  right = AsNumber(binder, right, left_type);
  const Type common = *CommonType(left.type, right.type);
  Value result;
  if (common.kind == Type::kDecimal) {
    result = DecimalArithmetic(binder, operation, ToDecimal(left), ToDecimal(right), on_error);
  } else if (common.is_integer() && operation != '/' && on_error == OnError::kNull) {
    result =
        binder.Narrow(fmt::format("{}::HUGEINT {} {}", left.sql, operation, right.sql), common, on_error);
  } else if (common.is_integer() && operation != '/' && operation != '%' && binder.names_failing_record()) {
    // DuckDB's own overflow would not say which record it is in.
    const std::string_view name = operation == '+' ? "add" : operation == '-' ? "subtract" : "multiply";
    result = Typed(binder.Native(name, fmt::format("{}, {}, {}", left.sql, right.sql, common.integer_bits())),
                   common);
  } else {
    const Type type = operation == '/' ? Type::kDouble : common;
    result = Typed(
        fmt::format("{} {} {}", binder.Cast(left, type).sql, operation, binder.Cast(right, type).sql), type);
  }
  return operation == '/' || operation == '%' ? GuardDivisor(binder, left, right, result, on_error) : result;
}

void AddArithmetic(FunctionTable& table) {
  for (const auto& [symbol, lenient_name] : {std::pair('+', "try_add"),
                                             {'-', "try_subtract"},
                                             {'*', "try_multiply"},
                                             {'/', "try_divide"},
                                             {'%', "try_mod"}}) {
    table.Add(fmt::format("{} {}", symbol, lenient_name), 2, 2, [symbol](Call& call) {
      return Arithmetic(call.binder, symbol, call.args[0], call.args[1],
                        call.name().size() > 1 ? OnError::kNull : OnError::kFail);
    });
  }
  table.Add("div", 2, 2, IntegerDivide);
  table.Add("negative positive abs", 1, 1, [](Call& call) {
    const Value value =
        call.args[0].type.is_interval() ? call.args[0] : AsNumber(call.binder, call.args[0], Type::kDouble);
    return Typed(fmt::format("{}({})",
                             call.name() == "negative" ? "- "
                             : call.name() == "abs"    ? "abs"
                                                       : "",
                             value.sql),
                 value.type);
  });
  table.Add({
      {"mod", "any any", "a % b"},
      {"pmod", "any any", "if(a % b < 0, (a % b + b) % b, a % b)"},
      {"&", "same same -> first", "$1 & $2"},
      {"|", "same same -> first", "$1 | $2"},
      {"^", "same same -> first", "xor($1, $2)"},
      {"~", "integral -> first", "~ $1"},
  });
}

}  // namespace lakepipe::query

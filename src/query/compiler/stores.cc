#include "query/compiler/binder.h"

// The casts that nobody wrote, from a query's outputs to a table's columns.
namespace lakepipe::query {
namespace {

std::string Loss(const Value& text, const Type& to, std::string_view what) {
  return fmt::format(
      "'cannot store ' || {} || ' as {}: its {} would be lost; if that is meant, write a CAST'", text.sql,
      Upper(to.ToString()), what);
}

}  // namespace

Value Binder::StoreNumber(const Value& value, const Type& to, OnError on_error) {
  const Type from = AsDecimal(value.type);
  Value cast = Cast(value, to, on_error);
  const auto choose = [&](const std::string& is_safe, const std::string& otherwise) {
    return Value{fmt::format("CASE WHEN {} THEN {} ELSE {} END", is_safe, cast.sql, otherwise), to};
  };
  if (!to.is_floating() && from.kind == Type::kDecimal && from.scale <= to.scale) return cast;
  if (to.is_integer())
    return choose(fmt::format("{0} = trunc({0})", value.sql), FailCast(Loss(ToText(value), to, "fraction")));
  if (value.computed.any || (from.kind == Type::kFloat && to.kind == Type::kDouble)) return cast;

  // By way of its text, so that the rule is the one for a number in a message.
  Value checked = ConvertText(ToText(value), to, on_error, Fidelity::kUnrounded);
  if (!to.is_floating()) return checked;
  const int safe_digits = to.kind == Type::kFloat ? 7 : 15;
  return choose(fmt::format("abs(({})::DOUBLE) BETWEEN 1e-37 AND 1e{}", value.sql, safe_digits), checked.sql);
}

Value Binder::Store(const Value& value, const Type& to) {
  if (value.type == to) return value;
  return Once(value, [&](const Value& shared) { return StoreShared(shared, to); });
}

Value Binder::StoreShared(const Value& value, const Type& to) {
  const Type& from = value.type;
  RequireCoercible(from, to);
  const OnError on_error = compilation_.settings.tolerant_casts ? OnError::kNull : OnError::kFail;
  const Fidelity fidelity = value.computed.any ? Fidelity::kUncut : Fidelity::kUnrounded;
  const Override folding(constant_call_, value.constant);
  if (from.kind == Type::kJson) return FromJson(value, to, on_error, fidelity);
  if (from.kind == Type::kString && (to.is_numeric() || to.is_datetime()))
    return ConvertText(value, to, on_error, fidelity);
  if (from.is_numeric() && to.is_numeric()) return StoreNumber(value, to, on_error);
  if (from.is_nested() && from.kind == to.kind && from.children != to.children)
    return CastParts(value, to, [&](const Value& part, const Type& type) { return Store(part, type); });

  Value cast = Cast(value, to, on_error);
  if (!from.is_datetime() || to.kind != Type::kDate || value.computed.any) return cast;
  return {fmt::format("CASE WHEN {} = {} THEN {} ELSE {} END", Cast(cast, from).sql, value.sql, cast.sql,
                      FailCast(Loss(ToText(value), to, "time"))),
          to};
}

}  // namespace lakepipe::query

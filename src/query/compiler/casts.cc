#include <algorithm>

#include "query/compiler/binder.h"
#include "query/table_columns.h"
#include "query/types.h"

namespace lakepipe::query {
namespace {

[[noreturn]] void RefuseCast(const Type& from, const Type& to) {
  throw Error(kInvalid, "cannot cast {} to {}", Upper(from.ToString()), Upper(to.ToString()))
      .Hint("{}", from.kind == Type::kBinary                     ? "Cast it to STRING first"
                  : from.kind == Type::kString && to.is_nested() ? "Use parse_json or from_json"
                                                                 : "");
}

bool AlwaysFits(const Type& from, const Type& to) {
  if (to.kind == Type::kDouble || (from.is_integer() && to.is_floating())) return true;
  if (from.is_integer() && to.is_integer()) return from.integer_bits() <= to.integer_bits();
  const Type exact = AsDecimal(from);
  if (exact.kind != Type::kDecimal) return false;
  return to.is_floating() || (to.kind == Type::kDecimal && to.scale >= exact.scale &&
                              to.precision - to.scale >= exact.precision - exact.scale);
}

}  // namespace

Value Binder::Narrow(const std::string& sql, const Type& to, OnError on_error) const {
  const std::string attempt = fmt::format("TRY_CAST({} AS {})", sql, DuckType(to));
  if (on_error == OnError::kNull) return {attempt, to};
  return {
      fmt::format("coalesce({}, {})", attempt,
                  FailCast(fmt::format("({})::VARCHAR || ' does not fit {}'", sql, Upper(to.ToString())))),
      to};
}

Value Binder::CastNumber(const Value& value, const Type& to, OnError on_error) {
  const Type& from = value.type;
  if (AlwaysFits(from, to)) return Typed(value.sql, to);
  if (to.kind == Type::kFloat)
    return {fmt::format("coalesce(TRY_CAST({0} AS FLOAT), ({0} * 'inf'::DOUBLE)::FLOAT)", value.sql), to};
  // Spark rounds a float's shortest text, so that 1.005 becomes 1.01.
  if (from.is_floating() && to.kind == Type::kDecimal)
    return ConvertText(ToText(Typed(value.sql, Type::kDouble)), to, on_error, Fidelity::kCast);
  return Narrow(to.is_integer() && !from.is_integer() ? "trunc(" + value.sql + ")" : value.sql, to, on_error);
}

Value Binder::CastParts(const Value& value, const Type& to,
                        const std::function<Value(const Value&, const Type&)>& cast) {
  if (value.type.children.size() != to.children.size()) RefuseCast(value.type, to);
  const auto cast_all = [&](const Value& list, size_t child) {
    return Transform(list, [&](const Value& element) { return cast(element, to.children[child]); });
  };
  if (to.kind == Type::kArray) return cast_all(value, 0);
  if (to.kind == Type::kMap) return BuildMap(cast_all(MapKeys(value), 0), cast_all(MapValues(value), 1));
  Values fields;
  for (size_t i = 0; i < to.children.size(); ++i)
    fields.push_back(cast(StructField(value, i), to.children[i]));
  return BuildStruct(value, fields, to);
}

Value Binder::CastEpoch(const Value& seconds, OnError on_error) {
  const Value wide = seconds.type.is_floating() ? Typed(seconds.sql, Type::kDouble) : seconds;
  const std::string micros = seconds.type.is_integer()
                                 ? fmt::format("({})::BIGINT * 1000000", seconds.sql)
                                 : Cast(Derive("a * 1000000BD", {wide}), Type::kBigInt, on_error).sql;
  const std::string problem =
      fmt::format("'cannot cast ' || {} || ' to TIMESTAMP: {}'", ToText(seconds).sql, formats::kEpochHint);
  return {fmt::format(
              "CASE WHEN ({0})::DOUBLE >= {1} AND ({0})::DOUBLE < {2} THEN make_timestamp({3}) ELSE {4} END",
              seconds.sql, formats::kFirstEpochMicros / kMicrosPerSecond,
              formats::kEndEpochMicros / kMicrosPerSecond, micros, FailCast(problem, on_error)),
          Type::kTimestamp};
}

Value Binder::Cast(const Value& value, const Type& to, OnError on_error) {
  if (value.body) throw Error(kInvalid, "a lambda cannot be used here");
  if (value.type == to) return value;
  return Once(value, [&](const Value& shared) { return CastShared(shared, to, on_error); });
}

Value Binder::CastShared(const Value& value, const Type& to, OnError on_error) {
  const Type& from = value.type;
  if (from.kind == Type::kNull) {
    // It must still be computed if it can fail the row, as raise_error does.
    return MayFail(value)
               ? Value{fmt::format("CASE WHEN {} IS NULL THEN {} END", value.sql, NullOf(to).sql), to}
               : NullOf(to);
  }
  const Override folding(constant_call_, value.constant);
  Value result = [&]() -> Value {
    const std::string& text = value.sql;
    if (from.kind == Type::kJson) return FromJson(value, to, on_error, Fidelity::kCast);
    if (to.kind == Type::kJson)
      return from.kind == Type::kString ? ParseJson(value, on_error) : Value{ToJson(value).sql, to};
    if (from.kind == Type::kBinary && to.kind == Type::kString) {
      const bool message = value.origin.kind == Origin::kMessageBytes;
      return {.sql = Native("utf8", text, on_error),
              .type = to,
              .origin = {message ? Origin::kMessageText : Origin::kUnknown}};
    }
    if (to.kind == Type::kString) return ToText(value);
    if (from.kind == Type::kString && to.kind == Type::kBinary) return {"encode(" + text + ")", to};
    if (from.kind == Type::kString && !to.is_nested() && !to.is_interval())
      return ConvertText(value, to, on_error, Fidelity::kCast);
    if (from.is_numeric() && to.is_numeric()) return CastNumber(value, to, on_error);
    if (from.is_numeric() && to.kind == Type::kBoolean) return {"(" + text + " <> 0)", to};
    if (from.kind == Type::kBoolean && to.is_numeric())
      return Cast(Typed(text, Type::kTinyInt), to, on_error);
    if (from.is_datetime() && to.is_datetime()) {
      const Value local = Typed(from.kind == Type::kTimestamp ? ToLocal(text) : text, to);
      return to.kind == Type::kTimestamp ? Value{ToInstant(local.sql), to} : local;
    }
    if (from.is_numeric() && to.kind == Type::kTimestamp) return CastEpoch(value, on_error);
    if (from.kind == Type::kTimestamp && to.is_numeric()) {
      const Value seconds = Typed("epoch_us(" + text + ")::DECIMAL(19,0) * 0.000001", Type::Decimal(19, 6));
      return Cast(to.is_integer() ? Typed("floor(" + seconds.sql + ")", Type::kBigInt) : seconds, to,
                  on_error);
    }
    if (from.kind != to.kind) RefuseCast(from, to);
    if (to.children == from.children) return {text, to};
    return CastParts(value, to,
                     [&](const Value& part, const Type& type) { return Cast(part, type, on_error); });
  }();
  result.constant = value.constant;
  result.computed = value.computed;
  return result;
}

Value Binder::CastAsWritten(const sql::Expr& cast, const Value& operand) {
  const bool lenient = cast.text == "try_cast" || (compilation_.settings.tolerant_casts && !deriving_);
  const OnError on_error = lenient ? OnError::kNull : OnError::kFail;
  return cast.type.is_time ? ToTime(operand, on_error) : Cast(operand, WithoutLengths(cast.type), on_error);
}

Value Binder::ToTime(const Value& value, OnError on_error) {
  const Value text = value.type.is_datetime() ? Derive("date_format(a, 'HH:mm:ss.SSSSSS')", {value})
                                              : Cast(value, Type::kString, on_error);
  const Override folding(constant_call_, value.constant);
  return {.sql = Native("time_of_day", text.sql + ", " + TextLiteral(column_).sql, on_error),
          .type = Type::kString,
          .constant = value.constant};
}

void Binder::RequireCoercible(const Type& from, const Type& to) {
  if (CanCoerce(from, to)) return;
  throw Error(kInvalid, "expected {}, found {}", Upper(to.ToString()), Upper(from.ToString()))
      .Hint("Convert it explicitly");
}

Value Binder::Coerce(const Value& value, const Type& to) {
  RequireCoercible(value.type, to);
  return Cast(value, to, compilation_.settings.tolerant_casts ? OnError::kNull : OnError::kFail);
}

void Binder::MatchSpellings(Values& values) {
  bool has_time = false;
  int width = 0;
  for (const Value& value : values) {
    has_time |= value.declared && value.declared->is_time;
    if (value.declared && value.declared->padded) width = std::max(width, value.declared->precision);
  }
  for (Value& value : values) {
    if (value.type.kind != Type::kString) continue;
    const Type declared = value.declared ? *value.declared : value.type;
    if (has_time && !declared.is_time)
      value = Derive("coalesce(a, b)", {ToTime(value, OnError::kNull), value});
    if (width > 0 && !(declared.padded && declared.precision == width))
      value = Derive("rpad(a, greatest(b, length(rtrim(a))))", {value, IntegerLiteral(width)});
  }
}

Type Binder::Unify(Values& values) {
  Type common;
  // Text goes last, since it takes the type of the others.
  for (const bool textual : {false, true}) {
    for (const Value& value : values) {
      if (value.type.is_textual() != textual) continue;
      const auto next = CommonType(common, value.type);
      if (!next) {
        throw Error(kInvalid, "{} and {} have no common type", Upper(common.ToString()),
                    Upper(value.type.ToString()))
            .Hint("Cast one of them");
      }
      common = *next;
    }
  }
  for (Value& value : values) value = Coerce(value, common);
  return common;
}

}  // namespace lakepipe::query

#include "base/numbers.h"
#include "query/functions/function.h"

// Aggregate and window functions.
namespace lakepipe::query {
namespace {

std::string Over(const Call& call, std::string_view function, const std::string& args) {
  return fmt::format("{}({}{}){}", function, call.expr.distinct ? "DISTINCT " : "", args, call.suffix);
}

Type Widened(const Type& decimal, int digits, int scale) {
  return Type::Decimal(std::min(decimal.precision + digits, kMaxDecimalPrecision),
                       std::min(decimal.scale + scale, kMaxDecimalPrecision));
}

Value Count(Call& call) {
  if (call.expr.args.empty()) call.Refuse("* or an expression");
  if (call.args.size() < 2)
    return {Over(call, "count", call.args.empty() ? "*" : call.args[0].sql), Type::kBigInt};
  return {Over(call, "count",
               fmt::format("CASE WHEN {} IS NOT NULL THEN row({}) END",
                           JoinSql(call.args, " IS NOT NULL AND "), JoinSql(call.args))),
          Type::kBigInt};
}

Value SumOrAverage(Call& call) {
  Value& value = call.args[0];
  if (!value.type.is_numeric()) value = call.binder.Coerce(value, Type::kDouble);
  const bool decimal = value.type.kind == Type::kDecimal;
  Value sum = Typed(Over(call, "sum", value.sql), decimal                   ? Widened(value.type, 10, 0)
                                                  : value.type.is_integer() ? Type::kBigInt
                                                                            : Type::kDouble);
  if (call.name() == "sum") return sum;
  if (!decimal) return Typed(Over(call, "avg", value.sql), Type::kDouble);
  return DivideDecimals(call.binder, sum, {Over(call, "count", value.sql), Type::kBigInt},
                        Widened(value.type, 4, 4), OnError::kNull);
}

Value Collect(Call& call) {
  const Value& value = call.args[0];
  const Type type = Type::Array(value.type);
  const Value all = Typed(
      fmt::format("list_filter(coalesce({}, []), lambda v: v IS NOT NULL)", Over(call, "list", value.sql)),
      type);
  return call.name() == "collect_set" ? Typed("list_sort(list_distinct(" + all.sql + "))", type) : all;
}

Value FirstOrLast(Call& call) {
  const Value& value = call.args[0];
  const bool ignore_nulls = call.expr.ignore_nulls ||
                            (call.args.size() == 2 && call.Literal(1, "whether to ignore NULLs") == "true");
  const bool last = call.name().starts_with("last");
  if (call.expr.window)
    return {
        Over(call, last ? "last_value" : "first_value", value.sql + (ignore_nulls ? " IGNORE NULLS" : "")),
        value.type};
  if (ignore_nulls && last) return {"list_extract(" + Collect(call).sql + ", -1)", value.type};
  return {Over(call, ignore_nulls ? "any_value" : last ? "last" : "first", value.sql), value.type};
}

// These keep all their values. Only in a list do those count towards the memory limit.
Value OverAllValues(Call& call) {
  if (call.expr.window) return ApplyOverloads(call);
  const bool is_discrete = call.name().contains("approx");
  const bool takes_fraction = call.name().contains("percentile");
  if (call.args.size() != (takes_fraction ? 2 : 1)) return ApplyOverloads(call);
  Value& value = call.args[0];
  if (!is_discrete && call.name() != "mode") value = call.binder.Coerce(value, Type::kDouble);
  std::string function = fmt::format("'{}'", !takes_fraction ? call.name()
                                             : is_discrete   ? "quantile_disc"
                                                             : "quantile_cont");
  if (takes_fraction) function += ", " + call.binder.Coerce(call.args[1], Type::kDouble).sql;
  return Typed(fmt::format("list_aggr({}, {})", Over(call, "list", value.sql), function), value.type);
}

Value Offset(Call& call) {
  Values& args = call.args;
  if (args.size() > 1) args[1] = call.binder.Coerce(args[1], Type::kInt);
  if (args.size() > 2) args[2] = call.binder.Coerce(args[2], args[0].type);
  return {Over(call, call.name(), JoinSql(args) + (call.expr.ignore_nulls ? " IGNORE NULLS" : "")),
          args[0].type};
}

}  // namespace

void AddAggregates(FunctionTable& table) {
  table.Add("count", 0, kAny, Count, Function::kAggregate);
  table.Add("sum avg mean", 1, 1, SumOrAverage, Function::kAggregate);
  table.Add("collect_list array_agg collect_set", 1, 1, Collect, Function::kAggregate);
  table.Add("first first_value last last_value any_value", 1, 2, FirstOrLast, Function::kAggregate);
  table.Add(
      {
          {"approx_count_distinct", "any -> bigint", "count(DISTINCT $1)$W"},
          {"bit_and", "integral -> first", "bit_and($D$1)$W"},
          {"bit_or", "integral -> first", "bit_or($D$1)$W"},
          {"bit_xor", "integral -> first", "bit_xor($D$1)$W"},
          {"bool_and every", "boolean -> boolean", "bool_and($1)$W"},
          {"bool_or any some", "boolean -> boolean", "bool_or($1)$W"},
          {"corr", "double double -> double", "nullif(corr($1, $2)$W, 'nan'::DOUBLE)"},
          {"count_if", "boolean -> bigint", "count($DCASE WHEN $1 THEN true END)$W"},
          {"covar_pop", "double double -> double", "covar_pop($1, $2)$W"},
          {"covar_samp", "double double -> double", "covar_samp($1, $2)$W"},
          {"listagg string_agg", "string -> string", "string_agg($D$1, '')$W"},
          {"listagg string_agg", "string string -> string", "string_agg($D$1, $2)$W"},
          {"max", "any -> first", "max($1)$W"},
          {"max_by", "any any -> first", "arg_max_null($1, $2)$W"},
          {"median", "double -> double", "median($D$1)$W"},
          {"min", "any -> first", "min($1)$W"},
          {"min_by", "any any -> first", "arg_min_null($1, $2)$W"},
          {"mode", "any -> first", "mode($D$1)$W"},
          {"percentile", "double double -> double", "quantile_cont($D$1, $2)$W"},
          {"percentile_approx approx_percentile", "any double -> first", "quantile_disc($D$1, $2)$W"},
          {"std stddev stddev_samp", "double -> double", "stddev_samp($D$1)$W"},
          {"stddev_pop", "double -> double", "stddev_pop($D$1)$W"},
          {"var_pop", "double -> double", "var_pop($D$1)$W"},
          {"variance var_samp", "double -> double", "var_samp($D$1)$W"},
      },
      Function::kAggregate);
  table.Add("median mode percentile percentile_approx approx_percentile", 1, 2, OverAllValues,
            Function::kAggregate);
  table.Add("lag lead", 1, 3, Offset, Function::kWindow);
  table.Add("nth_value", 2, 2, Offset, Function::kWindow);
  table.Add(
      {
          {"cume_dist", "-> double", "cume_dist()$W"},
          {"dense_rank", "-> int", "dense_rank()$W"},
          {"ntile", "int -> int", "ntile($1)$W"},
          {"percent_rank", "-> double", "percent_rank()$W"},
          {"rank", "-> int", "rank()$W"},
          {"row_number", "-> int", "row_number()$W"},
      },
      Function::kWindow);
}

}  // namespace lakepipe::query

#include <algorithm>

#include "query/functions/function.h"

// explode and its kin, which make a row of each element.
namespace lakepipe::query {

namespace {

// json_tuple(text, key, ...) is one row of the keys' values, c0, c1 and so on.
Value JsonTuple(Call& call) {
  if (call.args.size() < 2) call.Refuse("JSON text and at least one key");
  Binder& binder = call.binder;
  const Value json =
      binder.ParseJson(call.args[0], binder.compilation().is_flow ? OnError::kFail : OnError::kNull);
  Type row(Type::kStruct);
  Values fields;
  for (size_t i = 1; i < call.args.size(); ++i) {
    fields.push_back(
        binder.Cast(Subscript(binder, json, binder.Coerce(call.args[i], Type::kString)), Type::kString));
    row.names.push_back(fmt::format("c{}", i - 1));
    row.children.emplace_back(Type::kString);
  }
  return binder.Derive("array(a)", {BuildStruct({}, fields, row)});
}

}  // namespace

Strings GeneratorNames() {
  return {"explode", "explode_outer", "posexplode", "posexplode_outer",
          "inline",  "inline_outer",  "json_tuple"};
}

bool IsGenerator(const sql::Expr& expr) {
  static const Strings kNames = GeneratorNames();
  return expr.kind == sql::Expr::kCall && std::ranges::contains(kNames, expr.text);
}

Relation Generate(Compilation& compilation, const Relation& from, const std::string& where,
                  const sql::Expr& call, bool outer, const Strings& names, const Strings& qualifier) {
  if (!IsGenerator(call)) throw Error(kInvalid, "expected one of {}", Join(GeneratorNames())).At(call.span);
  Binder binder(compilation, from.scope);
  Call checked{binder, call};
  for (const sql::Expr& arg : call.args) checked.args.push_back(binder.Bind(arg));
  if (call.text == "json_tuple") checked.args = {Located(call.span, [&] { return JsonTuple(checked); })};
  if (checked.args.size() != 1) throw Error(kInvalid, "{} takes one argument", call.text).At(call.span);
  const bool is_map = checked.args[0].type.kind == Type::kMap;
  const Value list = is_map ? MapEntries(checked.args[0])
                            : Located(call.span, [&] { return checked.Require(0, Type::kArray); });
  const Type& element = list.type.children[0];
  const bool spreads = is_map || !call.text.contains("explode");
  if (spreads && element.kind != Type::kStruct) checked.Refuse("an array of structs");

  compilation.trace.multiplies_rows |= from.reads_input;
  // The list is computed once, in a SELECT of its own.
  std::vector<ScopeColumn> columns = from.scope.columns;
  columns.push_back({.value = list});
  const Relation listed = compilation.AsRelation(compilation.Select(from, columns, where), from.scope.outer);
  columns = listed.scope.columns;
  const auto unnest = [&](const std::string& items, const Type& type) {
    if (!outer && !call.text.ends_with("_outer")) return Value{"unnest(" + items + ")", type};
    return Value{fmt::format("unnest(CASE WHEN len({0}) > 0 THEN {0} ELSE [NULL] END)", items), type};
  };
  const std::string items = columns.back().value.sql;
  columns.pop_back();
  const size_t first_new = columns.size();
  if (call.text.starts_with("pos"))
    columns.push_back({"pos", unnest("range(len(" + items + "))::INTEGER[]", Type::kInt)});
  columns.push_back({"col", unnest(items, element)});
  columns.back().value.computed = is_map ? Computed{checked.args[0].computed.any} : list.computed;
  Relation rows = compilation.AsRelation(compilation.Select(listed, columns), from.scope.outer);

  auto& result = rows.scope.columns;
  if (spreads) {
    const Value whole = result.back().value;
    result.pop_back();
    for (size_t i = 0; i < element.names.size(); ++i)
      result.push_back({Lower(element.names[i]), StructField(whole, i)});
  }
  if (!names.empty() && names.size() != result.size() - first_new) {
    throw Error(kInvalid, "{} gives {} column(s), but {} are named", call.text, result.size() - first_new,
                names.size())
        .At(call.span);
  }
  for (size_t i = first_new; i < result.size(); ++i) {
    if (!names.empty()) result[i].name = names[i - first_new];
    result[i].qualifier = qualifier;
  }
  return rows;
}

}  // namespace lakepipe::query

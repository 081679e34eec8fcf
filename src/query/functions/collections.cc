#include <algorithm>

#include "base/numbers.h"
#include "query/functions/function.h"

// Arrays, maps and structs.
namespace lakepipe::query {
namespace {

Value MakeArray(Binder& binder, Values elements) {
  const Type type = Type::Array(binder.Unify(elements));
  return Typed("[" + JoinSql(elements) + "]", type);
}

Values EveryOther(const Values& values, size_t first) {
  Values picked;
  for (size_t i = first; i < values.size(); i += 2) picked.push_back(values[i]);
  return picked;
}

Value MakeStruct(const Strings& names, const Values& fields) {
  std::vector<Type> types;
  for (const Value& field : fields) types.push_back(field.type);
  return BuildStruct({}, fields, Type::Struct(names, types));
}

Value Struct(Call& call) {
  Strings names;
  for (size_t i = 0; i < call.expr.args.size(); ++i) {
    const sql::Expr& arg = call.expr.args[i];
    if (arg.kind == sql::Expr::kStar) {
      for (const ScopeColumn& column : call.binder.ExpandStar(arg)) names.push_back(column.name);
    } else if (i < call.expr.names.size() && !call.expr.names[i].empty()) {
      names.push_back(call.expr.names[i]);
    } else {
      names.push_back(arg.kind == sql::Expr::kColumn || arg.kind == sql::Expr::kField
                          ? arg.text
                          : fmt::format("col{}", names.size() + 1));
    }
  }
  return MakeStruct(names, call.args);
}

Value NamedStruct(Call& call) {
  if (call.args.size() % 2 != 0) call.Refuse("pairs of a name and a value");
  Strings names;
  for (size_t i = 0; i < call.args.size(); i += 2) names.push_back(call.Literal(i, "each name"));
  return MakeStruct(names, EveryOther(call.args, 1));
}

// `position` counts from 1, or from the end when negative.
Value ElementAt(Binder& binder, const Value& list, const std::string& position, const std::string& invalid,
                const Value& index) {
  const std::string problem = fmt::format(
      "'index ' || {} || ' is outside an array of ' || len({}) || '; get and try_element_at give NULL "
      "instead'",
      index.sql, list.sql);
  return {fmt::format("CASE WHEN {} THEN {} ELSE list_extract({}, {}) END", invalid, binder.Fail(problem),
                      list.sql, position),
          list.type.children[0]};
}

Value Element(Call& call) {
  if (call.args[0].type.kind == Type::kMap) return Subscript(call.binder, call.args[0], call.args[1]);
  const Value list = call.Require(0, Type::kArray);
  const Value index = call.binder.Coerce(call.args[1], Type::kInt);
  const std::string beyond =
      call.name() == "element_at" ? fmt::format(" OR abs({}::BIGINT) > len({})", index.sql, list.sql) : "";
  return ElementAt(call.binder, list, index.sql, index.sql + " = 0" + beyond, index);
}

Value MapFromEntries(Call& call) {
  const Value entries = call.Require(0, Type::kArray);
  const Type& entry = entries.type.children[0];
  if (entry.kind != Type::kStruct || entry.children.size() != 2)
    call.Refuse("an array of structs with two fields");
  const auto column = [&](size_t i) {
    return call.binder.Transform(entries, [&](const Value& one) { return StructField(one, i); });
  };
  return BuildMap(column(0), column(1));
}

Value MapPart(Call& call) {
  const Value map = call.Require(0, Type::kMap);
  if (call.name() == "map_entries") return MapEntries(map);
  return {fmt::format("{}({})", call.name(), map.sql),
          Type::Array(map.type.children[call.name() == "map_keys" ? 0 : 1])};
}

Value MapConcat(Call& call) {
  call.binder.Unify(call.args);
  Value entries = MapEntries(call.Require(0, Type::kMap));
  for (size_t i = 1; i < call.args.size(); ++i)
    entries = call.binder.Derive("concat(a, b)", {entries, MapEntries(call.args[i])});
  return call.binder.Derive("map_from_entries(a)", {entries});
}

Value Zip(Call& call) {
  Strings names;
  Strings lengths;
  for (size_t i = 0; i < call.args.size(); ++i) {
    lengths.push_back("len(" + call.Require(i, Type::kArray).sql + ")");
    const bool named = i < call.expr.args.size() && call.expr.args[i].kind == sql::Expr::kColumn;
    names.push_back(named ? call.expr.args[i].text : std::to_string(i));
  }
  const Value positions{fmt::format("range(1, 1 + CASE WHEN {} IS NOT NULL THEN greatest({}) END)",
                                    Join(lengths, " + "), Join(lengths)),
                        Type::Array(Type::kBigInt)};
  return call.binder.Transform(positions, [&](const Value& position) {
    Values fields;
    for (const Value& list : call.args)
      fields.push_back({fmt::format("list_extract({}, {})", list.sql, position.sql), list.type.children[0]});
    return MakeStruct(names, fields);
  });
}

// Fails the row where an array would be too long to hold.
std::string Bounded(Binder& binder, const std::string& length, const std::string& array) {
  constexpr int kMaxGeneratedElements = 1'000'000;
  return fmt::format(
      "CASE WHEN {} > {} THEN {} ELSE {} END", length, kMaxGeneratedElements,
      binder.Fail(fmt::format("'an array cannot be made longer than {}'", kMaxGeneratedElements)), array);
}

Value Sequence(Call& call) {
  Binder& binder = call.binder;
  if (call.args[0].type.kind == Type::kDate && call.args.size() == 2) {
    return binder.Derive("transform(sequence(0, datediff(b, a)), n -> date_add(a, n))", call.args);
  }
  const Type type = binder.Unify(call.args);
  if (!type.is_integer()) call.Refuse("integers, or two dates");
  const std::string& from = call.args[0].sql;
  const std::string& to = call.args[1].sql;
  const std::string step = call.args.size() == 3
                               ? call.args[2].sql
                               : fmt::format("CASE WHEN {} <= {} THEN 1 ELSE -1 END", from, to);
  const std::string steps =
      fmt::format("CASE WHEN {0} = {1} THEN 0 ELSE ({1}::DOUBLE - {0}) / {2} END", from, to, step);
  return Typed(
      fmt::format("CASE WHEN {} < 0 THEN {} ELSE {} END", steps,
                  binder.Fail("'the step leads away from the end'"),
                  Bounded(binder, steps, fmt::format("generate_series({}, {}, {})", from, to, step))),
      Type::Array(type));
}

Value Repeat(Call& call) {
  const std::string count = call.binder.Coerce(call.args[1], Type::kInt).sql;
  return call.binder.Transform(
      {Bounded(call.binder, count, "range(" + count + ")"), Type::Array(Type::kBigInt)},
      [&](const Value&) { return call.args[0]; });
}

}  // namespace

Value Subscript(Binder& binder, const Value& owner, const Value& index) {
  switch (owner.type.kind) {
    case Type::kJson:
      if (index.literal && index.type.kind == Type::kString) return binder.JsonAt(owner, {*index.literal});
      if (index.literal && index.type.is_integer())
        return binder.JsonAt(owner, {*ParseInteger(*index.literal)});
      return {binder.Native(
                  index.type.is_integer() ? "json_index" : "json_key",
                  owner.sql + ", " +
                      binder.Coerce(index, index.type.is_integer() ? Type::kBigInt : Type::kString).sql),
              Type::kJson};
    case Type::kMap:
      return {fmt::format("map_extract_value({}, {})", owner.sql,
                          binder.Coerce(index, owner.type.children[0]).sql),
              owner.type.children[1]};
    case Type::kArray: {
      const Value position = binder.Coerce(index, Type::kBigInt);
      const bool tolerant = binder.compilation().settings.tolerant_casts;
      if (tolerant) return binder.Derive("get(a, b)", {owner, position});
      return ElementAt(binder, owner, position.sql + " + 1",
                       fmt::format("{0} < 0 OR {0} >= len({1})", position.sql, owner.sql), position);
    }
    default:
      if (owner.type.kind == Type::kStruct && index.literal) return FieldNamed(binder, owner, *index.literal);
      throw Error(kInvalid, "{} takes no subscript like this", Upper(owner.type.ToString()))
          .Hint("{}", owner.type.kind == Type::kString || owner.type.kind == Type::kBinary
                          ? "For JSON text, write parse_json(text)['key']"
                          : "");
  }
}

void AddCollectionFunctions(FunctionTable& table) {
  table.Add("[]", 2, 2, [](Call& call) { return Subscript(call.binder, call.args[0], call.args[1]); });
  table.Add("array", 0, kAny, [](Call& call) { return MakeArray(call.binder, call.args); });
  table.Add("map", 0, kAny, [](Call& call) {
    if (call.args.size() % 2 != 0) call.Refuse("pairs of a key and a value");
    return BuildMap(MakeArray(call.binder, EveryOther(call.args, 0)),
                    MakeArray(call.binder, EveryOther(call.args, 1)));
  });
  table.Add("struct", 1, kAny, Struct);
  table.Add("named_struct", 2, kAny, NamedStruct);
  table.Add("element_at try_element_at", 2, 2, Element);
  table.Add("map_from_arrays", 2, 2, [](Call& call) {
    return BuildMap(call.Require(0, Type::kArray), call.Require(1, Type::kArray));
  });
  table.Add("map_from_entries", 1, 1, MapFromEntries);
  table.Add("map_keys map_values map_entries", 1, 1, MapPart);
  table.Add("map_concat", 1, kAny, MapConcat);
  table.Add("arrays_zip", 1, kAny, Zip);
  table.Add("sequence", 2, 3, Sequence);
  table.Add("array_repeat", 2, 2, Repeat);
  table.Add({
      {"array_append", "array any", "concat(a, array(b))"},
      {"array_compact", "array", "filter(a, x -> x IS NOT NULL)"},
      {"array_contains", "array element -> boolean",
       "CASE WHEN list_contains($1, $2) THEN true WHEN $2 IS NOT NULL AND list_count($1) = len($1) THEN "
       "false END"},
      {"array_distinct", "array -> first", "list_filter($1, lambda v, n: list_position($1, v) = n)"},
      {"array_except", "same same -> first",
       "CASE WHEN $2 IS NOT NULL THEN list_filter($1, lambda v, n: list_position($1, v) = n AND "
       "list_position($2, v) IS NULL) END"},
      {"array_intersect", "same same -> first",
       "CASE WHEN $2 IS NOT NULL THEN list_filter($1, lambda v, n: list_position($1, v) = n AND "
       "list_position($2, v) > 0) END"},
      {"array_join", "array<string> string -> string",
       "CASE WHEN $1 IS NOT NULL THEN substr(list_aggr(list_transform($1, lambda v: $2 || v) || [''], "
       "'string_agg', ''), length($2) + 1) END"},
      {"array_join", "array<string> string string",
       "if(c IS NULL, NULL, array_join(transform(a, x -> coalesce(x, c)), b))"},
      {"array_max", "array -> element", "list_max($1)"},
      {"array_min", "array -> element", "list_min($1)"},
      {"array_position", "array element -> bigint",
       "CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN coalesce(list_position($1, $2), 0) END"},
      {"array_prepend", "array any", "concat(array(b), a)"},
      {"array_remove", "array element", "if(b IS NULL, NULL, filter(a, x -> NOT x <=> b))"},
      {"array_size size cardinality", "array -> int", "len($1)"},
      {"array_sort", "array -> first", "list_sort($1, 'ASC', 'NULLS LAST')"},
      {"array_union", "array array", "array_distinct(concat(a, b))"},
      {"arrays_overlap", "same same",
       "if(size(array_compact(array_intersect(a, b))) > 0, true, "
       "if(size(a) * size(b) = 0 OR size(array_compact(concat(a, b))) = size(a) + size(b), false, NULL))"},
      {"flatten", "array -> element", "CASE WHEN list_count($1) = len($1) THEN flatten($1) END"},
      {"get", "array bigint -> element", "CASE WHEN $2 >= 0 THEN list_extract($1, $2 + 1) END"},
      {"map_contains_key", "map any", "array_contains(map_keys(a), b)"},
      {"reverse", "array -> first", "list_reverse($1)"},
      {"size cardinality", "map -> int", "cardinality($1)"},
      {"slice", "array int int",
       "if(b = 0 OR c < 0, raise_error('slice starts at 1 or -1, and its length is not negative'), "
       "filter(a, (x, i) -> -b <= size(a) AND i - if(b > 0, b - 1, size(a) + b) BETWEEN 0 AND c - 1))"},
      {"sort_array", "array", "sort_array(a, true)"},
      {"sort_array", "array boolean -> first",
       "CASE WHEN $2 THEN list_sort($1, 'ASC', 'NULLS FIRST') ELSE list_sort($1, 'DESC', 'NULLS LAST') END"},
  });
}

}  // namespace lakepipe::query

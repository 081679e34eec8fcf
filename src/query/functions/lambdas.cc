#include "query/functions/function.h"

// Functions that take a lambda.
namespace lakepipe::query {
namespace {

const Value& Lambda(const Call& call, size_t index, size_t least, size_t most) {
  const Value& lambda = call.args[index];
  if (!lambda.body || lambda.parameter_count < least || lambda.parameter_count > most) {
    call.Refuse(
        fmt::format("a lambda such as {} as argument {}", least == 1 ? "x -> x" : "(x, y) -> x", index + 1));
  }
  return lambda;
}

Value FilterArray(Binder& binder, const Value& list, const std::function<Value(const Values&)>& keep) {
  const auto condition = [&](const Values& parameters) {
    return binder.Coerce(keep(parameters), Type::kBoolean);
  };
  return {binder.OverList("list_filter", list, condition).sql, list.type};
}

Value Transform(Call& call) {
  const Value result =
      call.binder.OverList("list_transform", call.Require(0, Type::kArray), Lambda(call, 1, 1, 2).body);
  return {result.sql, Type::Array(result.type)};
}

Value Quantify(Call& call) {
  Binder& binder = call.binder;
  const Value& lambda = Lambda(call, 1, 1, 1);
  const Value tests = binder.Transform(call.Require(0, Type::kArray), [&](const Value& element) {
    return binder.Coerce(lambda.body({element}), Type::kBoolean);
  });
  return binder.Derive(call.name() == "exists" ? "array_contains(a, true)" : "NOT array_contains(a, false)",
                       {tests});
}

// DuckDB's list_reduce wants state and elements of one type, so each is a struct that has room for both.
Value Reduce(Call& call) {
  Binder& binder = call.binder;
  const Value list = call.Require(0, Type::kArray);
  const Value& start = call.args[1];
  const Type pair = Type::Struct({"state", "element"}, {start.type, list.type.children[0]});
  const auto with_state = [&](const Value& state) {
    return BuildStruct({}, {state, NullOf(pair.children[1])}, pair);
  };
  const Value pairs = binder.Transform(
      list, [&](const Value& element) { return BuildStruct({}, {NullOf(start.type), element}, pair); });
  const Value before = binder.Parameter(pair, 's');
  const Value next = binder.Parameter(pair, 'x');
  const Value step = binder.InsideReduction([&] {
    const Value state = Lambda(call, 2, 2, 2).body({StructField(before, 0), StructField(next, 1)});
    if (CommonType(state.type, start.type) != start.type) {
      throw Error(kInvalid, "the lambda gives {}, but the start value is {}", Upper(state.type.ToString()),
                  Upper(start.type.ToString()))
          .Hint("Cast the start value");
    }
    return with_state(binder.Cast(state, start.type));
  });
  const Value state = StructField({fmt::format("list_reduce({}, lambda {}, {}: {}, {})", pairs.sql,
                                               before.sql, next.sql, step.sql, with_state(start).sql),
                                   pair},
                                  0);
  return call.args.size() == 4 ? Lambda(call, 3, 1, 1).body({state}) : state;
}

auto Spread(const Value& lambda) {
  return [&lambda](const Value& pair) { return lambda.body({StructField(pair, 0), StructField(pair, 1)}); };
}

Value TransformMap(Call& call) {
  Binder& binder = call.binder;
  const Value map = call.Require(0, Type::kMap);
  const Value changed = binder.Transform(MapEntries(map), Spread(Lambda(call, 1, 2, 2)));
  return binder.Derive(call.name() == "transform_keys" ? "map_from_arrays(b, map_values(a))"
                                                       : "map_from_arrays(map_keys(a), b)",
                       {map, changed});
}

}  // namespace

void AddLambdaFunctions(FunctionTable& table) {
  table.Add("transform", 2, 2, Transform);
  table.Add("filter", 2, 2, [](Call& call) {
    return FilterArray(call.binder, call.Require(0, Type::kArray), Lambda(call, 1, 1, 2).body);
  });
  table.Add("exists forall", 2, 2, Quantify);
  table.Add("aggregate reduce", 3, 4, Reduce);
  table.Add("zip_with", 3, 3, [](Call& call) {
    return call.binder.Transform(call.binder.Derive("arrays_zip(a, b)", {call.args[0], call.args[1]}),
                                 Spread(Lambda(call, 2, 2, 2)));
  });
  table.Add("transform_keys transform_values", 2, 2, TransformMap);
  table.Add("map_filter", 2, 2, [](Call& call) {
    const auto keep = Spread(Lambda(call, 1, 2, 2));
    const Value entries = FilterArray(call.binder, MapEntries(call.Require(0, Type::kMap)),
                                      [&](const Values& parameters) { return keep(parameters[0]); });
    return call.binder.Derive("map_from_entries(a)", {entries});
  });
}

}  // namespace lakepipe::query

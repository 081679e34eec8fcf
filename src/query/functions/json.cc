#include <algorithm>

#include "query/functions/function.h"
#include "query/native/json_path.h"

namespace lakepipe::query {
namespace {

// Spark gives NULL for malformed text. In a flow that would lose the record, so there it is an error.
OnError Strictness(const Call& call) {
  return call.binder.compilation().is_flow ? OnError::kFail : OnError::kNull;
}

Value Document(Call& call) { return call.binder.ParseJson(call.args[0], Strictness(call)); }

Value AtPath(Call& call) {
  Binder& binder = call.binder;
  const Value path = binder.Coerce(call.args[1], Type::kString);
  const auto steps = path.literal ? ParseJsonPath(*path.literal) : std::nullopt;
  if (path.literal && !steps && binder.compilation().is_flow) {
    throw Error(kInvalid, "'{}' is not a JSON path", Excerpt(*path.literal))
        .Hint("A path looks like '$.a.b[0]'");
  }
  if (steps && !std::ranges::contains(*steps, formats::JsonStep(kEveryElement)))
    return binder.JsonAt(Document(call), *steps);
  return {binder.Native("json_path", Document(call).sql + ", " + path.sql), Type::kJson};
}

Value Step(Call& call) {
  const bool is_path = call.args[1].literal && call.args[1].literal->starts_with("$.");
  call.args[0] = call.binder.ParseJson(call.args[0], OnError::kFail);
  const Value found = is_path ? AtPath(call) : Subscript(call.binder, call.args[0], call.args[1]);
  return call.name() == "->" ? found : call.binder.Cast(found, Type::kString);
}

Value VariantGet(Call& call) {
  const Value& path = call.args[1];
  if (path.literal && !ParseJsonPath(*path.literal))
    throw Error(kInvalid, "'{}' is not a JSON path", Excerpt(*path.literal))
        .Hint("A path looks like '$.a.b[0]'");
  call.args[0] = call.binder.ParseJson(call.args[0], OnError::kFail);
  Value found = AtPath(call);
  const std::string type = call.args.size() > 2 ? Lower(Trim(call.Literal(2, "the type"))) : "variant";
  if (type == "variant") return found;
  try {
    return call.binder.Cast(found, WithoutLengths(sql::ParseType(type)),
                            call.name() == "variant_get" ? OnError::kFail : OnError::kNull);
  } catch (Error& error) {
    error.set_span(call.expr.args[2].span);
    throw;
  }
}

Value FromJson(Call& call) {
  Type type;
  try {
    type = WithoutLengths(sql::ParseType(call.Literal(1, "the schema")));
  } catch (const Error& error) {
    throw Error(error.code(), "in from_json's schema: {}", error.message()).Hint("{}", error.hint());
  }
  if (!type.is_nested()) call.Refuse("a schema such as 'id BIGINT, name STRING', or an ARRAY or MAP type");
  const bool tolerant = call.binder.compilation().settings.tolerant_casts;
  // On the way to a table its schema is a source's columns. In a plain query it rounds, as Spark's does.
  const Fidelity fidelity =
      call.binder.compilation().target != nullptr ? Fidelity::kUnrounded : Fidelity::kUncut;
  return call.binder.FromJson(Document(call), type, tolerant ? OnError::kNull : Strictness(call), fidelity);
}

Value Remove(Call& call) {
  Value json = call.binder.ParseJson(call.args[0], OnError::kFail);
  for (size_t i = 1; i < call.args.size(); ++i) {
    json = {call.binder.Native("json_remove",
                               json.sql + ", " + call.binder.Coerce(call.args[i], Type::kString).sql),
            Type::kJson};
  }
  return json;
}

}  // namespace

void AddJsonFunctions(FunctionTable& table) {
  table.Add("parse_json json_parse", 1, 1,
            [](Call& call) { return call.binder.ParseJson(call.args[0], OnError::kFail); });
  table.Add("try_parse_json", 1, 1,
            [](Call& call) { return call.binder.ParseJson(call.args[0], OnError::kNull); });
  table.Add("-> ->>", 2, 2, Step);
  table.Add("json_extract", 2, 2, AtPath);
  table.Add(":", 2, 2, [](Call& call) { return Subscript(call.binder, Document(call), call.args[1]); });
  table.Add("variant_get try_variant_get", 2, 3, VariantGet);
  table.Add("get_json_object json_extract_string", 2, 2,
            [](Call& call) { return call.binder.Cast(AtPath(call), Type::kString); });
  table.Add("from_json", 2, 2, FromJson);
  table.Add("to_json", 1, 1, [](Call& call) { return call.binder.ToJson(call.args[0]); });
  table.Add("json_remove remove_json", 2, kAny, Remove);
  table.Add("json_array_length", 1, 1, [](Call& call) {
    return Typed(
        "len(" + call.binder.Native("json_elements", Document(call).sql + ", ''", OnError::kNull) + ")",
        Type::kInt);
  });
  table.Add("json_object_keys", 1, 1, [](Call& call) {
    return Value{call.binder.Native("json_keys", Document(call).sql + ", ''", OnError::kNull),
                 Type::Array(Type::kString)};
  });
  table.Add({{"json_valid", "string -> boolean", "lp_json_valid($1, $N)"}});
}

}  // namespace lakepipe::query

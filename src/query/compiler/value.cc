#include "query/compiler/value.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace lakepipe::query {

Value TextLiteral(std::string_view text) {
  const bool printable = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  return {printable ? "'" + ReplaceAll(text, "'", "''") + "'::VARCHAR"
                    : fmt::format("decode(from_base64('{}'))", Base64(text)),
          Type::kString, std::string(text), true};
}

Value IntegerLiteral(int64_t value, Type::Kind kind) {
  return {fmt::format("'{}'::{}", value, DuckType(kind)), kind, std::to_string(value), true};
}

Value NullOf(const Type& type) { return {.sql = "NULL::" + DuckType(type), .type = type, .constant = true}; }

Value Typed(const std::string& sql, const Type& type) {
  return {fmt::format("({})::{}", sql, DuckType(type)), type};
}

Value StructField(const Value& value, size_t index) {
  return {.sql = fmt::format("struct_extract({}, 'f{}')", value.sql, index),
          .type = value.type.children[index],
          .constant = value.constant,
          .computed = value.computed.field(index),
          .declared = value.declared
                          ? std::shared_ptr<const Type>(value.declared, &value.declared->children[index])
                          : nullptr};
}

Value BuildStruct(const Value& original, const Values& fields, const Type& type) {
  Strings members;
  Computed computed;
  for (const Value& field : fields) {
    members.push_back(fmt::format("f{} := {}", members.size(), field.sql));
    computed.any |= computed.fields.emplace_back(field.computed).any;
  }
  const std::string packed = "struct_pack(" + Join(members) + ")";
  return {.sql = original.sql.empty()
                     ? packed
                     : fmt::format("CASE WHEN {} IS NOT NULL THEN {} END", original.sql, packed),
          .type = type,
          .computed = std::move(computed)};
}

Value BuildMap(const Value& keys, const Value& values) {
  Value map = Typed(fmt::format("map({}, {})", keys.sql, values.sql),
                    Type::Map(keys.type.children[0], values.type.children[0]));
  map.computed = values.computed;
  return map;
}

Value MapKeys(const Value& map) { return {"map_keys(" + map.sql + ")", Type::Array(map.type.children[0])}; }

Value MapValues(const Value& map) {
  return {.sql = "map_values(" + map.sql + ")",
          .type = Type::Array(map.type.children[1]),
          .computed = map.computed};
}

Value MapEntries(const Value& map) {
  const Type entry = Type::Struct({"key", "value"}, map.type.children);
  return {fmt::format("list_transform(map_entries({}), lambda e: struct_pack(f0 := e.key, f1 := e.value))",
                      map.sql),
          Type::Array(entry)};
}

std::string JoinSql(const Values& values, std::string_view separator) {
  Strings parts;
  for (const Value& value : values) parts.push_back(value.sql);
  return Join(parts, separator);
}

}  // namespace lakepipe::query

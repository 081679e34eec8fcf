#pragma once

#include "formats/json/parser/json_reader.h"
#include "query/types.h"

namespace lakepipe::query {

// How a value derives from a flow's message. While this is known, JSON is read by the input's one parse
// rather than by a function in the query.
struct Origin {
  enum Kind { kUnknown, kMessageBytes, kMessageText, kMessageJson };
  Kind kind = kUnknown;
  formats::JsonPath path;
  bool null_if_malformed = false;
  // Set while the value is one of the input's JSON fields, unchanged.
  std::optional<int> field;
};

// Whether an expression made a value, as opposed to passing it on. Only then may its column round it.
struct Computed {
  bool any = false;
  std::vector<Computed> fields;  // Of a struct, or of the structs in an array, where they are known apart.

  Computed field(size_t index) const { return index < fields.size() ? fields[index] : Computed{any}; }
};

// A compiled expression. Its DuckDB type is DuckType(type), and its text needs no more parentheses.
struct Value {
  std::string sql;
  Type type;
  std::optional<std::string> literal;
  bool constant = false;
  Origin origin;
  Computed computed;
  std::shared_ptr<const Type> declared;  // If it is just a column, or a field of one, whose type says more.

  // Only for a lambda, which its function compiles once the parameters' types are known.
  size_t parameter_count = 0;
  std::function<Value(const std::vector<Value>&)> body;
};
using Values = std::vector<Value>;

// The only way for a user's text to enter DuckDB's SQL.
Value TextLiteral(std::string_view text);
Value IntegerLiteral(int64_t value, Type::Kind kind = Type::kInt);
Value NullOf(const Type& type);
// Forces the type, where DuckDB might choose another.
Value Typed(const std::string& sql, const Type& type);
Value StructField(const Value& value, size_t index);
// NULL where `original` is.
Value BuildStruct(const Value& original, const Values& fields, const Type& type);
// Of two arrays. DuckDB refuses null and repeated keys, as Spark does.
Value BuildMap(const Value& keys, const Value& values);
Value MapKeys(const Value& map);
Value MapValues(const Value& map);
// As an array of structs.
Value MapEntries(const Value& map);
std::string JoinSql(const Values& values, std::string_view separator = ", ");

}  // namespace lakepipe::query

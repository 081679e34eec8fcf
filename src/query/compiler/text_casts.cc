#include "query/compiler/binder.h"

// From any type to text and to JSON.
namespace lakepipe::query {
namespace {

Value Text(std::string sql) { return {std::move(sql), Type::kString}; }

// NULL for a null list.
std::string Enclose(const std::string& list, std::string_view open, std::string_view separator,
                    std::string_view close) {
  // DuckDB's array_to_string is a macro that would double the list's expression.
  return fmt::format("('{}' || substr(list_aggr([''] || {}, 'string_agg', '{}'), {}) || '{}')", open, list,
                     separator, separator.size() + 1, close);
}

// Spark prints a struct here as it does a row.
Value KeyAsText(Binder& binder, const Value& key) {
  if (key.type.kind != Type::kStruct) return binder.Cast(key, Type::kString);
  Values fields;
  for (size_t i = 0; i < key.type.children.size(); ++i)
    fields.push_back(Text("coalesce(" + KeyAsText(binder, StructField(key, i)).sql + ", 'null')"));
  return Text(Enclose("[" + JoinSql(fields) + "]", "[", ",", "]"));
}

}  // namespace

Value Binder::ToText(const Value& value) {
  const std::string& text = value.sql;
  const auto or_null = [&](const Value& part) {
    return Text("coalesce(" + Cast(part, Type::kString).sql + ", 'null')");
  };
  switch (value.type.kind) {
    case Type::kFloat: return Text(Native("format_float", text + "::DOUBLE", OnError::kNull));
    case Type::kDouble: return Text(Native("format_double", text, OnError::kNull));
    case Type::kDecimal:
      // DuckDB leaves out the zero before the point when the type has no room for it.
      if (value.type.scale < value.type.precision) break;
      return Text("replace(replace(" + text + "::VARCHAR, '0.', '.'), '.', '0.')");
    case Type::kDate: return Text(Native("format_date", text + "::TIMESTAMP", OnError::kNull));
    case Type::kTimestamp: return Text(Native("format_timestamp", ToLocal(text), OnError::kNull));
    case Type::kTimestampNtz: return Text(Native("format_timestamp", text, OnError::kNull));
    case Type::kMonthInterval:
    case Type::kDayInterval:
      throw Error(kUnsupported, "an interval cannot be cast to STRING")
          .Hint("Use timestampdiff for a number");
    case Type::kArray: return Text(Enclose(Transform(value, or_null).sql, "[", ", ", "]"));
    case Type::kMap:
      return Text(Enclose(Transform(MapEntries(value),
                                    [&](const Value& entry) {
                                      return Text(or_null(StructField(entry, 0)).sql + " || ' -> ' || " +
                                                  or_null(StructField(entry, 1)).sql);
                                    })
                              .sql,
                          "{", ", ", "}"));
    case Type::kStruct: {
      Values fields;
      for (size_t i = 0; i < value.type.children.size(); ++i)
        fields.push_back(or_null(StructField(value, i)));
      return Text(fmt::format("CASE WHEN {} IS NOT NULL THEN {} END", text,
                              Enclose("[" + JoinSql(fields) + "]", "{", ", ", "}")));
    }
    default: break;
  }
  return Typed(text, Type::kString);
}

Value Binder::ToJson(const Value& value) {
  const auto quoted = [&](const Value& text) { return Text(Native("json_quote", text.sql, OnError::kNull)); };
  const auto or_null = [&](const Value& part) { return Text("coalesce(" + ToJson(part).sql + ", 'null')"); };
  switch (value.type.kind) {
    case Type::kJson: return Text(value.sql);
    case Type::kString: return quoted(value);
    case Type::kBinary: return quoted(Text("to_base64(" + value.sql + ")"));
    case Type::kDate: return quoted(ToText(value));
    case Type::kTimestamp:
      return quoted(Derive(R"(date_format(a, "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"))", {value}));
    case Type::kTimestampNtz:
      return quoted(Derive(R"(date_format(a, "yyyy-MM-dd'T'HH:mm:ss.SSS"))", {value}));
    case Type::kFloat:
    case Type::kDouble:
      return Text(fmt::format("CASE WHEN isfinite({}) THEN {} ELSE {} END", value.sql, ToText(value).sql,
                              quoted(ToText(value)).sql));
    case Type::kArray: return Text(Enclose(Transform(value, or_null).sql, "[", ",", "]"));
    case Type::kMap:
      return Text(Enclose(Transform(MapEntries(value),
                                    [&](const Value& entry) {
                                      return Text(quoted(KeyAsText(*this, StructField(entry, 0))).sql +
                                                  " || ':' || " + or_null(StructField(entry, 1)).sql);
                                    })
                              .sql,
                          "{", ",", "}"));
    case Type::kStruct: {
      // Null fields are left out, which concat_ws does by itself.
      Values members;
      for (size_t i = 0; i < value.type.children.size(); ++i) {
        members.push_back(Text(TextLiteral(JsonQuote(value.type.names[i]) + ":").sql + " || " +
                               ToJson(StructField(value, i)).sql));
      }
      return Text(fmt::format("CASE WHEN {} IS NOT NULL THEN '{{' || concat_ws(',', {}) || '}}' END",
                              value.sql, JoinSql(members)));
    }
    default: return ToText(value);
  }
}

}  // namespace lakepipe::query

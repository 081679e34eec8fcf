#include "sql/type.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/enum_names.h"
#include "base/text.h"
#include "sql/lexer.h"

namespace lakepipe::sql {

Type Type::Decimal(int precision, int scale) {
  Type type(kDecimal);
  type.precision = precision;
  type.scale = scale;
  return type;
}

Type Type::Time() {
  Type type(kString);
  type.is_time = true;
  return type;
}

Type Type::Fixed(int bytes) {
  Type type(kBinary);
  type.precision = bytes;
  return type;
}

Type Type::Array(Type element) {
  Type type(kArray);
  type.children = {std::move(element)};
  return type;
}

Type Type::Map(Type key, Type value) {
  Type type(kMap);
  type.children = {std::move(key), std::move(value)};
  return type;
}

Type Type::Struct(std::vector<std::string> names, std::vector<Type> fields) {
  Type type(kStruct);
  type.names = std::move(names);
  type.children = std::move(fields);
  return type;
}

std::string Type::ToString() const {
  static constexpr auto kNames = NamesOf<Kind>({{kNull, "void"},
                                                {kBoolean, "boolean"},
                                                {kTinyInt, "tinyint"},
                                                {kSmallInt, "smallint"},
                                                {kInt, "int"},
                                                {kBigInt, "bigint"},
                                                {kDecimal, "decimal"},
                                                {kFloat, "float"},
                                                {kDouble, "double"},
                                                {kString, "string"},
                                                {kBinary, "binary"},
                                                {kDate, "date"},
                                                {kTimestampNtz, "timestamp_ntz"},
                                                {kTimestamp, "timestamp"},
                                                {kJson, "json"},
                                                {kMonthInterval, "interval year to month"},
                                                {kDayInterval, "interval day to second"},
                                                {kArray, "array"},
                                                {kMap, "map"},
                                                {kStruct, "struct"}});
  if (kind == kDecimal) return fmt::format("decimal({},{})", precision, scale);
  if (is_time) return "time";
  if (is_fixed()) return fmt::format("fixed({})", precision);
  if (kind == kString && precision > 0) return fmt::format("{}({})", padded ? "char" : "varchar", precision);
  if (!is_nested()) return std::string(kNames.Of(kind));
  Strings parts;
  for (size_t i = 0; i < children.size(); ++i) {
    parts.push_back((kind == kStruct ? QuoteName(names[i]) + ":" : "") + children[i].ToString());
  }
  return fmt::format("{}<{}>", kNames.Of(kind), Join(parts, ","));
}

std::string QuoteName(std::string_view name) {
  const bool plain = !name.empty() && !IsDigit(name[0]) && !IsReserved(Lower(name)) &&
                     std::ranges::all_of(name, [](char c) { return IsLetter(c) || IsDigit(c) || c == '_'; });
  return plain ? std::string(name) : "`" + ReplaceAll(name, "`", "``") + "`";
}

std::string QuoteText(std::string_view text) {
  return "'" + ReplaceAll(ReplaceAll(ReplaceAll(text, "\\", "\\\\"), "'", "\\'"), "\n", "\\n") + "'";
}

}  // namespace lakepipe::sql

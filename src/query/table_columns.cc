#include "query/table_columns.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "formats/values/value_types.h"
#include "query/types.h"

namespace lakepipe::query {
namespace {

using iceberg::TypeId;

constexpr int kFormatVersion = 1;

constexpr std::pair<Type::Kind, TypeId> kPairs[] = {{Type::kBoolean, TypeId::kBoolean},
                                                    {Type::kInt, TypeId::kInt},
                                                    {Type::kBigInt, TypeId::kLong},
                                                    {Type::kFloat, TypeId::kFloat},
                                                    {Type::kDouble, TypeId::kDouble},
                                                    {Type::kDecimal, TypeId::kDecimal},
                                                    {Type::kString, TypeId::kString},
                                                    {Type::kString, TypeId::kUuid},
                                                    {Type::kBinary, TypeId::kBinary},
                                                    {Type::kDate, TypeId::kDate},
                                                    {Type::kTimestamp, TypeId::kTimestampTz},
                                                    {Type::kTimestampNtz, TypeId::kTimestamp},
                                                    {Type::kArray, TypeId::kList},
                                                    {Type::kMap, TypeId::kMap},
                                                    {Type::kStruct, TypeId::kStruct}};
using Pair = std::pair<Type::Kind, TypeId>;

std::string PropertyOf(const iceberg::Field& field) { return fmt::format("lakepipe.column.{}", field.id); }

Type TypeOf(const iceberg::Field& field) {
  Type type(std::ranges::find(kPairs, field.type, &Pair::second)->first);
  type.precision = field.precision;
  type.scale = field.scale;
  for (const iceberg::Field& child : field.children) {
    type.children.push_back(TypeOf(child));
    if (type.kind == Type::kStruct) type.names.push_back(child.name);
  }
  return type;
}

iceberg::Field FieldOf(const std::string& name, const Type& type, bool required) {
  const auto* pair = std::ranges::find(kPairs, type.kind, &Pair::first);
  if (pair == std::end(kPairs))
    throw Error(kInvalid, "a table cannot hold the type {}", Upper(type.ToString())).Hint("Cast the value");
  iceberg::Field field{.name = name,
                       .type = pair->second,
                       .required = required,
                       .precision = type.precision,
                       .scale = type.scale};
  for (size_t i = 0; i < type.children.size(); ++i) {
    const bool key = type.kind == Type::kMap && i == 0;
    const std::string role = type.kind == Type::kStruct  ? type.names[i]
                             : type.kind == Type::kArray ? "element"
                             : key                       ? "key"
                                                         : "value";
    field.children.push_back(FieldOf(role, type.children[i], key));
  }
  return field;
}

void WidenField(iceberg::Field& field, const Type& type) {
  if (field.type == TypeId::kUuid) return;
  iceberg::Field wider = FieldOf(field.name, type, false);
  field.type = wider.type;
  field.precision = wider.precision;
  for (size_t i = 0; i < type.children.size(); ++i) {
    i < field.children.size() ? WidenField(field.children[i], type.children[i])
                              : field.children.push_back(std::move(wider.children[i]));
  }
}

}  // namespace

Type StorageType(const Type& type) {
  return MapLeaves(type, [](const Type& leaf) {
    return leaf.is_textual()                               ? Type::kString
           : leaf.is_integer() && leaf.integer_bits() < 32 ? Type::kInt
                                                           : leaf;
  });
}

std::vector<sql::ColumnDefinition> ColumnsOf(const iceberg::TableMetadata& table) {
  std::vector<sql::ColumnDefinition> columns;
  for (const iceberg::Field& field : table.schema().fields) {
    sql::ColumnDefinition& column =
        columns.emplace_back(Lower(field.name), TypeOf(field), field.required, field.doc);
    column.is_uuid = field.type == TypeId::kUuid;
    const std::string stored = table.Property(PropertyOf(field));
    if (stored.empty()) continue;
    const Json extras = Json::parse(stored, nullptr, false);
    if (!extras.is_object() || extras.value("version", 0) != kFormatVersion) {
      throw Error(kUnsupported, "the table property {} was written by a newer release, or is damaged",
                  PropertyOf(field));
    }
    // Another engine may have changed the column's type since.
    if (const Type declared = sql::ParseType(extras.at("type").get<std::string>());
        StorageType(declared) == column.type)
      column.type = declared;
    if (extras.contains("default")) column.default_value = sql::StoredExpr{extras["default"]};
    if (extras.contains("generated")) column.generated = sql::StoredExpr{extras["generated"]};
  }
  return columns;
}

void AddColumns(iceberg::TableDefinition& table, const std::vector<sql::ColumnDefinition>& columns) {
  std::vector<iceberg::Field>& fields = table.schema.fields;
  const size_t first = fields.size();
  if (first + columns.size() > limits::kColumns)
    throw Error(kLimitExceeded, "a table has at most {} columns", limits::kColumns);
  for (const sql::ColumnDefinition& column : columns) {
    if (std::ranges::any_of(
            fields, [&](const iceberg::Field& field) { return EqualsIgnoreCase(field.name, column.name); })) {
      throw Error(kAlreadyExists, "the table already has a column {}", sql::QuoteName(column.name))
          .At(column.span);
    }
    fields.push_back(Located(
        column.span, [&] { return FieldOf(column.name, StorageType(column.type), column.not_null); }));
    fields.back().doc = column.comment;
  }
  table.last_column_id = iceberg::AssignFieldIds(fields, table.last_column_id);
  for (size_t i = 0; i < columns.size(); ++i) {
    const sql::ColumnDefinition& column = columns[i];
    if (StorageType(column.type) == column.type && !column.default_value && !column.generated) continue;
    Json extras = {{"version", kFormatVersion}, {"type", column.type.ToString()}};
    if (column.default_value) extras["default"] = column.default_value->text;
    if (column.generated) extras["generated"] = column.generated->text;
    table.properties[PropertyOf(fields[first + i])] = extras.dump();
  }
}

std::optional<iceberg::TableUpdate> MakeRoomFor(const iceberg::TableMetadata& table,
                                                const std::vector<Column>& values) {
  iceberg::TableDefinition definition{table.schema(), {}, {}, table.last_column_id()};
  const std::vector<sql::ColumnDefinition> columns = ColumnsOf(table);
  std::vector<sql::ColumnDefinition> added;
  bool widened = false;
  for (const Column& value : values) {
    const auto column = std::ranges::find(columns, value.name, &sql::ColumnDefinition::name);
    if (column == columns.end()) added.push_back({value.name, value.type});
    if (column == columns.end() || value.type.kind == Type::kNull) continue;
    formats::ValueType type = DecodedType(column->type);
    formats::Widen(type, DecodedType(MapLeaves(value.type, [](const Type& leaf) {
                     return leaf.kind == Type::kNull ? Type(Type::kString) : leaf;
                   })));
    if (type == DecodedType(column->type)) continue;
    widened = true;
    iceberg::Field& field = definition.schema.fields[column - columns.begin()];
    WidenField(field, StorageType(SqlType(type)));
    Json extras = Json::parse(table.Property(PropertyOf(field), "{}"));
    extras.update({{"version", kFormatVersion}, {"type", SqlType(type).ToString()}});
    definition.properties[PropertyOf(field)] = extras.dump();
  }
  if (!widened && added.empty()) return std::nullopt;
  AddColumns(definition, added);
  return iceberg::TableUpdate{std::nullopt, definition.schema, definition.last_column_id,
                              definition.properties};
}

}  // namespace lakepipe::query

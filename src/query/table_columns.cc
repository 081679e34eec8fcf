#include "query/table_columns.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/limits.h"
#include "formats/values/value_types.h"
#include "iceberg/spec/defaults.h"
#include "iceberg/spec/upserts.h"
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

constexpr const char* kSuccessorsProperty = "lakepipe.field-successors";

// Empty if the table has no such property.
Json VersionedProperty(const iceberg::Properties& properties, const std::string& key) {
  if (!properties.contains(key) || properties.at(key).empty()) return Json::object();
  Json json = Json::parse(properties.at(key), nullptr, false);
  if (json.is_object() && json.value("version", 0) == kFormatVersion) return json;
  throw Error(kUnsupported, "the table property {} was written by a newer release, or is damaged", key);
}

std::string WriteDefaultOf(const iceberg::Field& field) {
  return iceberg::HasDefault(field, iceberg::kWriteDefault) ? field.attributes.at(iceberg::kWriteDefault)
                                                            : "";
}

// SQL for a default in Iceberg's JSON.
std::string DefaultAsSql(const Json& value, const iceberg::Field& field) {
  if (field.type == TypeId::kStruct) {
    Strings members;
    for (const iceberg::Field& child : field.children) {
      const std::string own = WriteDefaultOf(child);
      members.push_back(sql::QuoteText(child.name) + ", " +
                        (own.empty() ? "NULL" : DefaultAsSql(Json::parse(own), child)));
    }
    return "named_struct(" + Join(members) + ")";
  }
  if (field.type == TypeId::kBinary || field.type == TypeId::kFixed)
    return "X" + sql::QuoteText(value.get<std::string>());
  if (iceberg::IsNested(field.type)) return "parse_json(" + sql::QuoteText(value.dump()) + ")";
  return value.is_string() ? sql::QuoteText(value.get<std::string>()) : value.dump();
}

Type TypeOf(const iceberg::Field& field) {
  if (field.type == TypeId::kTime) return Type::Time();
  if (field.type == TypeId::kFixed) return Type::Fixed(field.precision);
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
                       .type = type.is_time      ? TypeId::kTime
                               : type.is_fixed() ? TypeId::kFixed
                                                 : pair->second,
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

std::vector<sql::ColumnDefinition> ColumnsIn(const iceberg::Schema& schema,
                                             const iceberg::Properties& properties) {
  std::vector<sql::ColumnDefinition> columns;
  for (const iceberg::Field& field : schema.fields) {
    sql::ColumnDefinition& column =
        columns.emplace_back(Lower(field.name), TypeOf(field), field.required, field.doc);
    column.is_uuid = field.type == TypeId::kUuid;
    column.is_key =
        iceberg::IsKeyed(schema, properties) && std::ranges::contains(schema.identifier_field_ids, field.id);
    const Json extras = VersionedProperty(properties, PropertyOf(field));
    // Another engine may have changed the column's type or its default since.
    if (const Type declared =
            extras.empty() ? column.type : sql::ParseType(extras.at("type").get<std::string>());
        StorageType(declared) == column.type)
      column.type = declared;
    const std::string write_default = WriteDefaultOf(field);
    if (extras.contains("default") && extras.value(iceberg::kWriteDefault, "") == write_default) {
      column.default_value = sql::StoredExpr{extras["default"]};
    } else if (!write_default.empty()) {
      column.default_value = sql::StoredExpr{DefaultAsSql(Json::parse(write_default), field)};
    }
    if (extras.contains("generated")) column.generated = sql::StoredExpr{extras["generated"]};
  }
  return columns;
}

void WidenField(iceberg::Field& field, const Type& type) {
  if (field.type == TypeId::kUuid || field.type == TypeId::kTime || field.type == TypeId::kFixed) return;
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
    return leaf.is_textual() && !leaf.is_time              ? Type::kString
           : leaf.is_integer() && leaf.integer_bits() < 32 ? Type::kInt
                                                           : leaf;
  });
}

std::vector<sql::ColumnDefinition> ColumnsOf(const iceberg::TableDefinition& table) {
  return ColumnsIn(table.schema, table.properties);
}

std::vector<sql::ColumnDefinition> ColumnsOf(const iceberg::TableMetadata& table) {
  return ColumnsIn(table.schema(), table.properties());
}

iceberg::Field FieldFor(const sql::ColumnDefinition& column) {
  iceberg::Field field =
      Located(column.span, [&] { return FieldOf(column.name, StorageType(column.type), column.not_null); });
  if (column.is_uuid) field.type = TypeId::kUuid;
  field.doc = column.comment;
  return field;
}

void RecordColumn(iceberg::Properties& properties, const iceberg::Field& field,
                  const sql::ColumnDefinition* column) {
  properties.erase(PropertyOf(field));
  if (column == nullptr ||
      (StorageType(column->type) == column->type && !column->default_value && !column->generated))
    return;
  Json extras = {{"version", kFormatVersion}, {"type", column->type.ToString()}};
  if (column->default_value) extras["default"] = column->default_value->text;
  if (!WriteDefaultOf(field).empty()) extras[iceberg::kWriteDefault] = WriteDefaultOf(field);
  if (column->generated) extras["generated"] = column->generated->text;
  properties[PropertyOf(field)] = extras.dump();
}

void RecordSuccessor(iceberg::Properties& properties, int old_id, int new_id) {
  Json json = VersionedProperty(properties, kSuccessorsProperty);
  json["version"] = kFormatVersion;
  json["ids"][std::to_string(old_id)] = new_id;
  // RESTORE can bring the old one back.
  json["earlier_ids"][std::to_string(new_id)] = old_id;
  properties[kSuccessorsProperty] = json.dump();
}

const iceberg::Field* FindFieldOrSuccessor(const iceberg::TableMetadata& table, int id) {
  if (const iceberg::Field* field = iceberg::FindField(table.schema().fields, id)) return field;
  const Json json = VersionedProperty(table.properties(), kSuccessorsProperty);
  std::set<int> tried;
  for (std::vector<int> next = {id}; !next.empty();) {
    const int known = next.back();
    next.pop_back();
    if (const iceberg::Field* field = iceberg::FindField(table.schema().fields, known)) return field;
    if (!tried.insert(known).second) continue;
    for (const char* links : {"ids", "earlier_ids"})
      next.push_back(json.value(links, Json::object()).value(std::to_string(known), id));
  }
  return nullptr;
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
    fields.push_back(FieldFor(column));
  }
  table.last_column_id = iceberg::AssignFieldIds(fields, table.last_column_id);
  for (size_t i = 0; i < columns.size(); ++i) RecordColumn(table.properties, fields[first + i], &columns[i]);
}

void SetKey(iceberg::TableDefinition& table, const std::vector<sql::ColumnDefinition>& columns) {
  std::vector<int>& ids = table.schema.identifier_field_ids;
  ids.clear();
  for (const auto& [column, field] : std::views::zip(columns, table.schema.fields)) {
    if (!column.is_key) continue;
    field.required = true;
    ids.push_back(field.id);
  }
  ids.empty() ? void(table.properties.erase(iceberg::kUpsertProperty))
              : void(table.properties[iceberg::kUpsertProperty] = "true");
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

#include "planning/tables/layout.h"

#include <algorithm>
#include <ranges>

#include "iceberg/write/parquet_file.h"
#include "keys/index/table_key.h"
#include "planning/core/options.h"
#include "query/table_columns.h"
#include "sql/print.h"
#include "store/table_properties.h"

namespace lakepipe::planning {
namespace {

using iceberg::PartitionField;
using iceberg::Transform;

Transform TransformOf(const sql::PartitionEntry& entry, const iceberg::Field& source) {
  const Strings transforms = SplitList("identity,year,month,day,hour,bucket,truncate");
  const std::string name = entry.transform == "date"        ? "day"
                           : entry.transform == "date_hour" ? "hour"
                                                            : entry.transform;
  if (!std::ranges::contains(transforms, name)) {
    throw Error(kInvalid, "unknown partition transform {}", Excerpt(name))
        .Hint("{}", Suggest(name, transforms, "Use " + Join(transforms)))
        .At(entry.span);
  }
  const bool sized = name == "bucket" || name == "truncate";
  if (sized != (entry.width > 0))
    throw Error(kInvalid, "{} takes {}", name, sized ? "a number and a column" : "just a column")
        .At(entry.span);
  const Transform transform = Transform::Parse(sized ? fmt::format("{}[{}]", name, entry.width) : name);
  if (!transform.AppliesTo(source.type))
    throw Error(kInvalid, "{} does not apply to the type of column {}", name, sql::QuoteName(source.name))
        .At(entry.span);
  return transform;
}

// Of the present spec and the earlier ones.
std::vector<PartitionField> AllPartitionFields(const iceberg::TableDefinition& table,
                                               const iceberg::TableMetadata* past) {
  std::vector<PartitionField> all = table.spec.fields;
  for (const iceberg::PartitionSpec& spec :
       past != nullptr ? past->specs() : std::vector<iceberg::PartitionSpec>())
    all.insert(all.end(), spec.fields.begin(), spec.fields.end());
  return all;
}

std::string NewPartitionName(const iceberg::Schema& schema, const PartitionField& field,
                             const std::vector<PartitionField>& taken, bool is_added_later) {
  const Transform& transform = field.transform;
  std::string name = Join(iceberg::PathOfField(schema.fields, field.source_id), ".");
  if (transform.kind != Transform::kIdentity)
    name += transform.kind == Transform::kTruncate ? "_trunc" : "_" + std::string(transform.name());
  // As Spark names them.
  if (is_added_later && transform.has_width()) name += fmt::format("_{}", transform.width);
  const auto is_column = [&] {
    return transform.kind != Transform::kIdentity &&
           std::ranges::contains(schema.fields, name, &iceberg::Field::name);
  };
  while (is_column() || std::ranges::contains(taken, name, &PartitionField::name)) name += "_p";
  return name;
}

void DropPartitionField(iceberg::TableDefinition& table, const sql::PartitionEntry& entry) {
  std::vector<PartitionField>& fields = table.spec.fields;
  const auto has_its_name = [&](const PartitionField& field) {
    return entry.transform == "identity" && entry.fields.empty() && Lower(field.name) == entry.column;
  };
  if (std::erase_if(fields, has_its_name) > 0) return;
  const iceberg::Field& source = SourceOf(table.schema, entry);
  const Transform transform = TransformOf(entry, source);
  if (std::erase_if(fields, [&](const PartitionField& field) {
        return field.source_id == source.id && field.transform == transform;
      }) > 0)
    return;
  const auto names = fields | std::views::transform(&PartitionField::name) | std::ranges::to<Strings>();
  throw Error(kNotFound, "the table has no such partition field")
      .Hint("{}", names.empty() ? "It is not partitioned" : "It has " + Join(names))
      .At(entry.span);
}

void RequireUsersProperty(const sql::Option& option) {
  if (!IsUsersProperty(option.key))
    throw Error(kInvalid, "properties that begin with lakepipe. are set by the server").At(option.span);
}

void CheckPropertyValue(const sql::Option& option) {
  if (option.key.starts_with(store::kMaintenancePrefix)) {
    const Strings known = {"lakepipe.maintenance.enabled", "lakepipe.maintenance.max-snapshots",
                           "lakepipe.maintenance.orphan-age-ms"};
    if (!std::ranges::contains(known, option.key)) RefuseOption(option, known);
    option.key == known[0] ? void(BooleanOption(option)) : void(IntegerOption(option, 1, INT64_MAX));
  }
  const Strings rules = {keys::kSequenceProperty, keys::kKeepProperty, keys::kWithinProperty};
  if (option.key.starts_with(keys::kRulePrefix) && !std::ranges::contains(rules, option.key))
    RefuseOption(option, rules);
  if (option.key == iceberg::kUpsertProperty) ChoiceOption(option, {"true", "false"});
  if (option.key.starts_with("history.expire.")) IntegerOption(option, 0, INT64_MAX);
  if (option.key == "write.target-file-size-bytes" || option.key == "write.parquet.row-group-size-bytes")
    IntegerOption(option, 1, INT64_MAX);
}

void SetFormatVersion(iceberg::TableDefinition& table, const sql::Option& option) {
  if (option.value != "2" && option.value != "3")
    throw Error(kUnsupported, "only format-version 2 and 3 are supported").At(option.span);
  const int version = std::stoi(option.value);
  if (version < table.format_version)
    throw Error(kInvalid, "a table cannot go back from format-version {}", table.format_version)
        .Hint("Copy it with CREATE TABLE ... AS SELECT")
        .At(option.span);
  table.format_version = version;
}

}  // namespace

const iceberg::Field& SourceOf(const iceberg::Schema& schema, const sql::PartitionEntry& entry) {
  const auto find = [&](const std::vector<iceberg::Field>& fields, const std::string& name) {
    const auto found =
        std::ranges::find_if(fields, [&](const iceberg::Field& field) { return Lower(field.name) == name; });
    if (found != fields.end()) return &*found;
    const auto names = fields | std::views::transform(&iceberg::Field::name) | std::ranges::to<Strings>();
    throw Error(kNotFound, "the table has no column {}", sql::QuoteName(name))
        .Hint("{}", Suggest(name, names, "Declare it first"))
        .At(entry.span);
  };
  const iceberg::Field* field = find(schema.fields, entry.column);
  for (const std::string& name : entry.fields) {
    if (field->type != iceberg::TypeId::kStruct)
      throw Error(kInvalid, "{} is no struct", sql::QuoteName(field->name)).At(entry.span);
    field = find(field->children, name);
  }
  return *field;
}

sql::PartitionEntry EntryOf(const iceberg::Schema& schema, int source_id, const Transform& transform) {
  Strings path = iceberg::PathOfField(schema.fields, source_id);
  for (std::string& name : path) name = Lower(name);
  return {std::string(transform.name()), path.at(0), transform.width, {}, {path.begin() + 1, path.end()}};
}

std::vector<sql::PartitionEntry> PartitioningOf(const iceberg::Schema& schema,
                                                const iceberg::PartitionSpec& spec) {
  std::vector<sql::PartitionEntry> entries;
  for (const PartitionField& field : spec.fields) {
    if (field.transform.kind != Transform::kVoid)
      entries.push_back(EntryOf(schema, field.source_id, field.transform));
  }
  return entries;
}

void AddPartitionField(iceberg::TableDefinition& table, const iceberg::TableMetadata* past,
                       const sql::PartitionEntry& entry, const std::string& name) {
  const iceberg::Field& source = SourceOf(table.schema, entry);
  PartitionField field{source.id,
                       past != nullptr ? past->last_partition_id() + 1 : iceberg::kFirstPartitionFieldId,
                       name, TransformOf(entry, source)};
  for (const PartitionField& other : table.spec.fields) {
    if (other.source_id != source.id || (other.transform != field.transform &&
                                         !(other.transform.is_by_time() && field.transform.is_by_time())))
      continue;
    throw Error(kInvalid, "the table is already partitioned by {} of {}", other.transform.name(),
                sql::QuoteName(source.name))
        .Hint("{}", past != nullptr ? "To change that, write REPLACE PARTITION FIELD " +
                                          sql::QuoteName(other.name) + " WITH ..."
                                    : "")
        .At(entry.span);
  }
  const std::vector<PartitionField> all = AllPartitionFields(table, past);
  for (const PartitionField& other : all) {
    // One that comes back has its old id and name.
    if (other.source_id == source.id && other.transform == field.transform &&
        (name.empty() || name == other.name))
      return table.spec.fields.push_back(other);
    field.field_id = std::max(field.field_id, other.field_id + 1);
  }
  if (std::ranges::contains(all, name, &PartitionField::name) ||
      (field.transform.kind != Transform::kIdentity &&
       std::ranges::contains(table.schema.fields, name, &iceberg::Field::name)))
    throw Error(kAlreadyExists, "the name {} belongs to a column, or has been another partition field's",
                sql::QuoteName(name))
        .At(entry.span);
  if (name.empty()) field.name = NewPartitionName(table.schema, field, all, past != nullptr);
  table.spec.fields.push_back(std::move(field));
}

void Apply(iceberg::TableDefinition& table, const iceberg::TableMetadata& past,
           const sql::ChangePartitioning& change) {
  if (change.dropped) DropPartitionField(table, *change.dropped);
  if (change.added) AddPartitionField(table, &past, *change.added, change.name);
}

void Apply(iceberg::TableDefinition& table, const sql::SetSortOrder& order) {
  table.sort_order = {order.keys.empty() ? 0 : 1};
  for (const auto& [entry, descending, nulls_first] : order.keys) {
    const iceberg::Field& source = SourceOf(table.schema, entry);
    table.sort_order.fields.push_back({source.id, TransformOf(entry, source), descending, nulls_first});
  }
}

void Apply(iceberg::TableDefinition& table, const sql::ChangeProperties& change) {
  CheckOptions(change.set);
  for (const sql::Option& option : change.set) {
    RequireUsersProperty(option);
    CheckPropertyValue(option);
    option.key == "format-version" ? SetFormatVersion(table, option)
                                   : void(table.properties[option.key] = option.value);
  }
  for (const sql::Option& option : change.unset) {
    RequireUsersProperty(option);
    table.properties.erase(option.key);
  }
  iceberg::CheckParquetProperties(table.properties);
}

void Apply(iceberg::TableDefinition& table, const sql::ChangeKey& change) {
  std::vector<sql::ColumnDefinition> columns = query::ColumnsOf(table);
  const Strings before = sql::KeyColumnsOf(columns);
  if (change.columns.empty() && before.empty()) throw Error(kNotFound, "the table has no PRIMARY KEY");
  if (!change.columns.empty() && !before.empty())
    throw Error(kAlreadyExists, "the table has the PRIMARY KEY ({})", Join(before))
        .Hint("First run DROP PRIMARY KEY");
  for (sql::ColumnDefinition& column : columns) column.is_key = false;
  sql::MarkKey(columns, change.columns);
  query::SetKey(table, columns);
  if (change.columns.empty())
    std::erase_if(table.properties,
                  [](const auto& entry) { return entry.first.starts_with(keys::kRulePrefix); });
}

bool IsUsersProperty(const std::string& key) {
  return !key.starts_with("lakepipe.") || key.starts_with(store::kMaintenancePrefix) ||
         key.starts_with(keys::kRulePrefix);
}

void CheckKey(const iceberg::Schema& schema, const iceberg::Properties& properties) {
  if (keys::KeyOf(schema, properties)) return;
  for (const auto& [key, value] : properties) {
    if (key.starts_with(keys::kRulePrefix))
      throw Error(kInvalid, "{} is for a table with a key", key).Hint("Give the table a PRIMARY KEY");
  }
}

}  // namespace lakepipe::planning

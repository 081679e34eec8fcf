#include "statements/tables/table_info.h"

#include "planning/sources/kafka_input.h"
#include "query/table_columns.h"
#include "sql/masking.h"
#include "sql/print.h"
#include "statements/core/results.h"
#include "store/table_properties.h"

namespace lakepipe::statements {
namespace {

Strings Partitioning(const iceberg::TableMetadata& table) {
  Strings entries;
  for (const iceberg::PartitionField& field : table.spec().fields) {
    const auto source = std::ranges::find(table.schema().fields, field.source_id, &iceberg::Field::id);
    const std::string column =
        sql::QuoteName(source == table.schema().fields.end() ? field.name : source->name);
    const iceberg::Transform& transform = field.transform;
    entries.push_back(transform.kind == iceberg::Transform::kIdentity ? column
                      : transform.width > 0
                          ? fmt::format("{}({}, {})", transform.name(), transform.width, column)
                          : fmt::format("{}s({})", transform.name(), column));
  }
  return entries;
}

store::Options UserProperties(const iceberg::TableMetadata& table) {
  store::Options properties = table.properties();
  std::erase_if(properties, [](const auto& entry) {
    return (entry.first.starts_with("lakepipe.") && !entry.first.starts_with(store::kMaintenancePrefix)) ||
           entry.first == "comment";
  });
  return properties;
}

std::string ExternalDefinition(Invocation& call, const store::ExternalTable& table) {
  Strings columns;
  const planning::KafkaInput input = planning::ExternalInput(call.environment, table);
  for (const auto& column : input.table.columns) {
    if (!column.hidden) columns.push_back(column.name + " " + column.type.ToString());
  }
  return fmt::format("CREATE EXTERNAL TABLE {} ({})\nUSING kafka\nOPTIONS {}\nCONNECTION {}{}",
                     store::QuoteFullName(table.name), Join(columns),
                     sql::PrintOptions(ShownOptions(table.options)), sql::QuoteName(table.connection),
                     sql::PrintComment(table.comment));
}

std::string Definition(const iceberg::Table& table) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  return fmt::format("CREATE TABLE {}{}{}{}\nTBLPROPERTIES {}", store::QuoteFullName(table.name),
                     sql::PrintColumns(query::ColumnsOf(metadata)),
                     sql::PrintPartitioning(Partitioning(metadata)),
                     sql::PrintComment(metadata.Property("comment")),
                     sql::PrintOptions(ShownOptions(UserProperties(metadata))));
}

}  // namespace

ResolvedTable DescribeTable(Invocation& call, const sql::Show& show) {
  const ObjectName name = planning::Qualify(call.session.settings, show.name);
  std::vector<Row> rows;
  Info details = {{"name", store::FullName(name)}};
  if (const auto input =
          planning::FindKafkaInput(call.environment, call.session.settings, {.name = show.name})) {
    for (const auto& column : input->table.columns) {
      if (!column.hidden) rows.push_back({column.name, column.type.ToString(), ""});
    }
    details.insert(details.end(), {{"bootstrap_servers", input->brokers},
                                   {"topics", Join(input->topics, ",")},
                                   {"group_id", input->group},
                                   {"properties", FormatProperties(input->options)}});
  } else if (name == ObjectName{planning::kInformationSchema, "job_history"}) {
    for (const query::Column& column : store::JobHistory::Columns())
      rows.push_back({column.name, column.type.ToString(), ""});
  } else {
    const iceberg::Table table = planning::RequireTable(call.environment, name, show.name.span);
    const iceberg::TableMetadata& metadata = *table.metadata;
    for (const sql::ColumnDefinition& column : query::ColumnsOf(metadata))
      rows.push_back({column.name, column.type.ToString(), column.comment});
    details.insert(details.end(), {{"comment", metadata.Property("comment")},
                                   {"partitioned_by", Join(Partitioning(metadata))},
                                   {"location", metadata.location()},
                                   {"metadata_file", table.metadata_file},
                                   {"properties", FormatProperties(UserProperties(metadata))}});
  }
  if (show.extended) {
    rows.push_back({"# detailed table information", "", ""});
    for (const auto& [key, value] : details) rows.push_back({key, value, ""});
  }
  return query::RowsTable(
      {{"column_name", Type::kString}, {"data_type", Type::kString}, {"comment", Type::kString}},
      std::move(rows));
}

ResolvedTable ShowCreateTable(Invocation& call, const sql::Show& show) {
  const ObjectName name = planning::Qualify(call.session.settings, show.name);
  const auto external = call.context.definitions.Find<store::ExternalTable>(name);
  const auto connector = call.context.definitions.Find<store::Connector>(name);
  const std::string text = connector ? ConnectorDefinition(*connector)
                           : external
                               ? ExternalDefinition(call, *external)
                               : Definition(planning::RequireTable(call.environment, name, show.name.span));
  return SqlTable(text);
}

ResolvedTable ShowTableProperties(Invocation& call, const sql::Show& show) {
  const iceberg::Table table = planning::RequireTable(
      call.environment, planning::Qualify(call.session.settings, show.name), show.name.span);
  std::vector<Row> rows;
  for (const auto& [key, value] : table.metadata->properties()) {
    if (IsListed(call, show, {"", key})) rows.push_back({key, sql::ShownValue(key, value)});
  }
  return query::RowsTable({{"key", Type::kString}, {"value", Type::kString}}, std::move(rows));
}

ResolvedTable ShowTables(Invocation& call, const sql::Show& show) {
  const ObjectName schema = ListedSchema(call, show);
  std::map<ObjectName, bool> external;
  for (const std::string& name : call.context.catalogs.Of(schema).ListTables(schema.schema))
    external[{schema.schema, name, schema.catalog}] = false;
  for (const auto& table : call.context.definitions.List<store::ExternalTable>()) external[table.name] = true;
  for (const auto& table : call.context.definitions.List<store::Connector>()) external[table.name] = true;
  external[{planning::kInformationSchema, "job_history"}] = false;
  std::vector<Row> rows;
  for (const auto& [name, is_external] : external) {
    if (IsListed(call, show, name)) rows.push_back({name.schema, name.name, int64_t{is_external}});
  }
  return query::RowsTable(
      {{"schema_name", Type::kString}, {"table_name", Type::kString}, {"is_external", Type::kBoolean}},
      std::move(rows));
}

}  // namespace lakepipe::statements

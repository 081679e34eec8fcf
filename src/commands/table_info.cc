#include <algorithm>

#include "commands/kafka_input.h"
#include "commands/statements.h"
#include "query/table_columns.h"
#include "sql/script.h"

// DESC TABLE, SHOW CREATE TABLE and SHOW TBLPROPERTIES.
namespace lakepipe::commands {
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
    return (entry.first.starts_with("lakepipe.") && !entry.first.starts_with(flow::kMaintenancePrefix)) ||
           entry.first == "comment";
  });
  return properties;
}

std::string OptionList(const store::Options& options) {
  Strings entries;
  for (const auto& [key, value] : options)
    entries.push_back(sql::QuoteText(key) + " = " + sql::QuoteText(sql::ShownValue(key, value)));
  return "(" + Join(entries) + ")";
}

std::string Comment(const std::string& text) {
  return text.empty() ? "" : " COMMENT " + sql::QuoteText(text);
}

std::string ExternalDefinition(Context& context, const store::ExternalTable& table) {
  Strings columns;
  const KafkaInput input = ExternalInput(context, table);
  for (const auto& column : input.table.columns) {
    if (!column.hidden) columns.push_back(column.name + " " + column.type.ToString());
  }
  return fmt::format("CREATE EXTERNAL TABLE {} ({})\nUSING kafka\nOPTIONS {}\nCONNECTION {}{}",
                     QuoteFullName(table.name), Join(columns), OptionList(table.options),
                     sql::QuoteName(table.connection), Comment(table.comment));
}

std::string ColumnList(const std::vector<sql::ColumnDefinition>& definitions) {
  Strings columns;
  for (const sql::ColumnDefinition& column : definitions) {
    columns.push_back(fmt::format(
        "{} {}{}{}{}{}{}", sql::QuoteName(column.written_name.empty() ? column.name : column.written_name),
        column.type.ToString(), column.not_null ? " NOT NULL" : "",
        column.metadata.empty() ? "" : " METADATA FROM " + sql::QuoteText(column.metadata),
        column.default_value ? " DEFAULT " + column.default_value->text : "",
        column.generated ? " GENERATED ALWAYS AS (" + column.generated->text + ")" : "",
        Comment(column.comment)));
  }
  return columns.empty() ? "" : " (\n  " + Join(columns, ",\n  ") + "\n)";
}

std::string PartitionClause(const Strings& entries) {
  return entries.empty() ? "" : "\nPARTITIONED BY (" + Join(entries) + ")";
}

std::string Definition(const iceberg::Table& table) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  return fmt::format("CREATE TABLE {}{}{}{}\nTBLPROPERTIES {}", QuoteFullName(table.name),
                     ColumnList(query::ColumnsOf(metadata)), PartitionClause(Partitioning(metadata)),
                     Comment(metadata.Property("comment")), OptionList(UserProperties(metadata)));
}

}  // namespace

std::string ConnectorDefinition(const store::Connector& connector) {
  Strings entries;
  for (const auto& [transform, column, width, span] : connector.partitioning) {
    entries.push_back(transform == "identity"
                          ? sql::QuoteName(column)
                          : fmt::format("{}({}{})", transform, width > 0 ? fmt::format("{}, ", width) : "",
                                        sql::QuoteName(column)));
  }
  return fmt::format("CREATE TABLE {}{}\nWITH {}{}{}", QuoteFullName(connector.name),
                     ColumnList(connector.columns), OptionList(connector.options), PartitionClause(entries),
                     Comment(connector.comment));
}

std::string FormatProperties(const store::Options& properties) {
  Strings entries;
  for (const auto& [key, value] : properties)
    entries.push_back(fmt::format("({},{})", key, sql::ShownValue(key, value)));
  return "(" + Join(entries, ",") + ")";
}

ResolvedTable DescribeTable(Invocation& call, const sql::Show& show) {
  const ObjectName name = Qualify(call.session.settings, show.name);
  std::vector<Row> rows;
  std::vector<std::pair<std::string, std::string>> details = {{"name", FullName(name)}};
  if (const auto input = FindKafkaInput(call.context, call.session.settings, {.name = show.name})) {
    for (const auto& column : input->table.columns) {
      if (!column.hidden) rows.push_back({column.name, column.type.ToString(), ""});
    }
    details.insert(details.end(), {{"bootstrap_servers", input->brokers},
                                   {"topics", Join(input->topics, ",")},
                                   {"group_id", input->group},
                                   {"properties", FormatProperties(input->options)}});
  } else if (name == ObjectName{kInformationSchema, "job_history"}) {
    for (const query::Column& column : store::JobHistory::Columns())
      rows.push_back({column.name, column.type.ToString(), ""});
  } else {
    const iceberg::Table table = RequireTable(call.context, name, show.name.span);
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
  const ObjectName name = Qualify(call.session.settings, show.name);
  const auto external = call.context.definitions.Find<store::ExternalTable>(name);
  const auto connector = call.context.definitions.Find<store::Connector>(name);
  const std::string text = connector  ? ConnectorDefinition(*connector)
                           : external ? ExternalDefinition(call.context, *external)
                                      : Definition(RequireTable(call.context, name, show.name.span));
  return query::RowsTable({{"sql", Type::kString}}, std::vector<Row>{Row{text}});
}

ResolvedTable ShowTableProperties(Invocation& call, const sql::Show& show) {
  const iceberg::Table table =
      RequireTable(call.context, Qualify(call.session.settings, show.name), show.name.span);
  std::vector<Row> rows;
  for (const auto& [key, value] : table.metadata->properties()) {
    if (IsListed(call, show, {"", key})) rows.push_back({key, sql::ShownValue(key, value)});
  }
  return query::RowsTable({{"key", Type::kString}, {"value", Type::kString}}, std::move(rows));
}

}  // namespace lakepipe::commands

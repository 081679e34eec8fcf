#include "statements/rows/information_schema.h"

#include <ranges>

#include "base/cancellation.h"
#include "planning/sources/kafka_input.h"
#include "planning/tables/views.h"
#include "query/sources/sources.h"
#include "query/table_columns.h"
#include "statements/rows/queries.h"
#include "store/table_properties.h"

namespace lakepipe::statements {
namespace {

struct Listed {
  std::string type;
  store::Definition definition;
};

std::map<ObjectName, Listed> ListRelations(Invocation& call, const std::string& catalog_name) {
  std::map<ObjectName, Listed> all;
  iceberg::Catalog& catalog = call.context.catalogs.Of({.catalog = catalog_name});
  for (const std::string& schema : catalog.ListNamespaces()) {
    for (const std::string& table : catalog.ListTables(schema))
      all[{schema, table, catalog_name}] = {"MANAGED_TABLE"};
  }
  if (!catalog_name.empty()) return all;
  store::Definitions& definitions = call.context.definitions;
  for (const auto& view : definitions.List<store::View>()) all[view.name] = {"VIEW", view};
  for (const auto& table : definitions.List<store::ExternalTable>())
    all[table.name] = {"EXTERNAL_TABLE", table};
  for (const auto& stream : definitions.List<store::Stream>()) all[stream.name] = {"TABLE_STREAM", stream};
  for (const auto& table : definitions.List<store::Connector>())
    all[table.name] = {table.is_source ? "SOURCE" : "SINK", table};
  return all;
}

Row NameCells(const ObjectName& name) { return store::NameParts(name) | std::ranges::to<Row>(); }

// One that cannot be read, such as a view whose table is gone, must not hide the others.
void UnlessBroken(Invocation& call, const ObjectName& name, const std::function<void()>& describe) try {
  Cancellation::Check();
  describe();
} catch (const Error& error) {
  if (!error.is_refusal()) throw;
  call.warnings.push_back(fmt::format("{} cannot be described: {}", name.ToString(), error.message()));
}

Row TableRow(Invocation& call, const ObjectName& name, const Listed& listed) {
  Row figures = {Cell(), Cell(), Cell(),
                 listed.definition.modified_ms > 0 ? Cell(listed.definition.modified_ms * 1000) : Cell(),
                 listed.definition.comment};
  if (listed.type == "MANAGED_TABLE" || listed.type == "SINK") {
    UnlessBroken(call, name, [&] {
      const auto table = planning::RequireTable(call.environment, name, {}).metadata;
      auto summary = table->CurrentSnapshot().value_or(iceberg::Snapshot()).summary;
      const auto total = [&](const char* key) { return ParseInteger(summary[key]).value_or(0); };
      figures = {total("total-records") - total("total-position-deletes"), total("total-files-size"),
                 int64_t{!table->spec().fields.empty()}, table->last_updated_ms() * 1000,
                 table->Property("comment")};
    });
  }
  Row row = NameCells(name);
  row.emplace_back(listed.type);
  row.insert(row.end(), figures.begin(), figures.end());
  return row;
}

void AddColumnRows(Invocation& call, const ObjectName& name, std::vector<Row>& rows) {
  UnlessBroken(call, name, [&] {
    for (int64_t position = 1; const sql::ColumnDefinition& column : ColumnsOfRelation(call, name, {})) {
      Row& row = rows.emplace_back(NameCells(name));
      row.insert(row.end(),
                 {column.name, position++, column.default_value ? Cell(column.default_value->text) : Cell(),
                  column.not_null ? "NO" : "YES", column.type.ToString(), column.comment});
    }
  });
}

std::vector<query::Column> WithNameColumns(std::vector<query::Column> columns) {
  columns.insert(
      columns.begin(),
      {{"table_catalog", Type::kString}, {"table_schema", Type::kString}, {"table_name", Type::kString}});
  return columns;
}

}  // namespace

std::vector<sql::ColumnDefinition> ColumnsOfRelation(Invocation& call, const ObjectName& name, Span span) {
  const sql::TableRef reference{.name = {store::NameParts(name), span}, .span = span};
  const auto source = planning::FindKafkaInput(call.environment, call.session.settings, reference);
  if (!source && !call.environment.FindView(name) && name.schema != planning::kInformationSchema)
    return query::ColumnsOf(*planning::RequireTable(call.environment, name, span).metadata);
  std::vector<sql::ColumnDefinition> columns;
  for (const auto& column : source ? source->table.columns : std::vector<ResolvedTable::Column>()) {
    if (!column.hidden) columns.push_back({column.name, column.type});
  }
  if (source) return columns;
  const auto all = std::make_shared<const sql::Query>(sql::SelectAllFrom(reference));
  for (const query::Column& column : CompileQuery(call, all).columns)
    columns.push_back({column.name, column.type});
  return columns;
}

std::optional<ResolvedTable> InformationTable(Invocation& call, const ObjectName& name) {
  const bool lists_columns = name.name == "columns";
  if (name.schema != planning::kInformationSchema || (!lists_columns && name.name != "tables"))
    return std::nullopt;
  // Only when it is read, since a view may name it.
  const auto open = [&call, lists_columns, catalog = name.catalog]() -> query::RowReader {
    return [&call, lists_columns, left = ListRelations(call, catalog)]() mutable {
      std::vector<Row> rows;
      for (; rows.empty() && !left.empty(); left.erase(left.begin())) {
        const auto& [relation, listed] = *left.begin();
        lists_columns ? AddColumnRows(call, relation, rows)
                      : rows.push_back(TableRow(call, relation, listed));
      }
      return rows;
    };
  };
  ResolvedTable table =
      query::RowsTable(lists_columns ? WithNameColumns({{"column_name", Type::kString},
                                                        {"ordinal_position", Type::kInt},
                                                        {"column_default", Type::kString},
                                                        {"is_nullable", Type::kString},
                                                        {"data_type", Type::kString},
                                                        {"comment", Type::kString}})
                                     : WithNameColumns({{"table_type", Type::kString},
                                                        {"row_count", Type::kBigInt},
                                                        {"bytes", Type::kBigInt},
                                                        {"is_partitioned", Type::kBoolean},
                                                        {"last_modify_time", Type::kTimestamp},
                                                        {"comment", Type::kString}}),
                       open);
  table.qualifier = {name.schema, name.name};
  return table;
}

}  // namespace lakepipe::statements

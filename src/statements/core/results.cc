#include "statements/core/results.h"

#include <nlohmann/json.hpp>

#include "query/results.h"
#include "query/sources/sources.h"
#include "sql/masking.h"
#include "sql/print.h"

namespace lakepipe::statements {

Result RunQuery(query::Engine& engine, const query::Plan& plan, const query::Settings& settings) {
  return {plan.columns, query::FetchRows(engine, plan, TimeZone::Named(settings.time_zone))};
}

Result Rows(std::vector<query::Column> columns, const std::vector<Row>& rows) {
  Json all = Json::array();
  for (const Row& row : rows) {
    Json& values = all.emplace_back(Json::array());
    for (const Cell& cell : row) {
      const auto* text = std::get_if<std::string>(&cell);
      const auto* number = std::get_if<int64_t>(&cell);
      values.push_back(text != nullptr ? Json(*text) : number != nullptr ? Json(*number) : Json());
    }
  }
  return {std::move(columns), std::make_shared<const query::ResultRows>(all)};
}

ResolvedTable InfoTable(const Info& entries) {
  std::vector<Row> rows;
  rows.reserve(entries.size());
  for (const auto& [name, value] : entries) rows.push_back({name, value});
  return query::RowsTable({{"info_name", Type::kString}, {"info_value", Type::kString}}, std::move(rows));
}

Info BasicInfo(const Invocation& call, const store::Definition& definition) {
  return {{"name", definition.name.name},
          {"creator", definition.creator},
          {"created_time", FormatTime(call, definition.created_ms)},
          {"last_modified_time", FormatTime(call, definition.modified_ms)},
          {"comment", definition.comment}};
}

ResolvedTable SqlTable(const std::string& text) {
  return query::RowsTable({{"sql", Type::kString}}, std::vector<Row>{Row{text}});
}

ResolvedTable NameList(const Invocation& call, const sql::Show& show, const char* column,
                       const Strings& names) {
  std::vector<Row> rows;
  for (const std::string& name : names) {
    if (IsListed(call, show, {"", name})) rows.push_back({name});
  }
  return query::RowsTable({{column, Type::kString}}, std::move(rows));
}

ObjectName ListedSchema(const Invocation& call, const sql::Show& show) {
  return show.name.parts.empty() ? ObjectName{call.session.settings.schema} : planning::SchemaName(show.name);
}

bool IsListed(const Invocation& call, const sql::Show& show, const ObjectName& name) {
  return (name.schema.empty() || ObjectName{name.schema, "", name.catalog} == ListedSchema(call, show)) &&
         (!show.like || MatchesNamePattern(name.name, *show.like));
}

std::string FormatTime(const Invocation& call, int64_t millis) {
  const int64_t local =
      TimeZone::Named(call.session.settings.time_zone).ToLocal(millis / 1000 * kMicrosPerSecond);
  return fmt::format("{}.{:03}", FormatTimestamp(local), millis % 1000);
}

sql::Options ShownOptions(const store::Options& options) {
  sql::Options shown;
  for (const auto& [key, value] : options) shown.push_back({key, sql::ShownValue(key, value)});
  return shown;
}

std::string FormatProperties(const store::Options& properties) {
  Strings entries;
  for (const auto& [key, value] : properties)
    entries.push_back(fmt::format("({},{})", key, sql::ShownValue(key, value)));
  return "(" + Join(entries, ",") + ")";
}

std::string ConnectorDefinition(const store::Connector& connector) {
  const sql::Create create{
      .name = sql::Name{{std::string(query::kWorkspace), connector.name.schema, connector.name.name}},
      .comment = connector.comment,
      .options = ShownOptions(connector.options)};
  return sql::Print(sql::CreateConnector{create, connector.columns, connector.partitioning});
}

}  // namespace lakepipe::statements

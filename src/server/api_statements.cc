#include "server/api_statements.h"

#include "base/text.h"
#include "sql/statement.h"

namespace lakepipe::server {
namespace {

using sql::QuoteName;
using sql::QuoteText;

std::string NameIn(const Json& body) {
  const std::string name = QuoteName(body.at("name").get<std::string>());
  return body.contains("schema") ? QuoteName(body["schema"].get<std::string>()) + "." + name : name;
}

std::string TextOf(const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

std::string OptionList(const Json& options) {
  Strings entries;
  for (const auto& [key, value] : options.items())
    entries.push_back(QuoteText(key) + " = " + QuoteText(TextOf(value)));
  return "(" + Join(entries) + ")";
}

Json PipelineOptions(const Json& body) {
  Json options = Json::object();
  for (const char* key : {"parallelism", "start_paused", "virtual_cluster"}) {
    if (body.contains(key)) options[key] = body[key];
  }
  if (body.contains("checkpoint_interval_micros"))
    options["checkpoint_interval"] = TextOf(body["checkpoint_interval_micros"]) + " microseconds";
  if (body.contains("stop")) options["stop_mode"] = body["stop"];
  return options;
}

Json PipeOptions(const Json& body) {
  Json options = body.value("options", Json::object());
  if (body.contains("paused")) options["pipe_execution_paused"] = body["paused"];
  return options;
}

std::string Change(const Json& options) {
  if (options.empty())
    throw Error(kInvalid, "the request changes nothing").Hint("Give it a field, such as stop or paused");
  return OptionList(options);
}

// A type or an expression is parsed alone first, so that it cannot be more than that.
std::string ColumnSql(const Json& column) {
  std::string text = QuoteName(column.at("name").get<std::string>()) + " " +
                     sql::ParseType(column.at("type").get<std::string>()).ToString();
  if (!column.value("nullable", true)) text += " NOT NULL";
  if (column.contains("metadata")) text += " METADATA FROM " + QuoteText(TextOf(column["metadata"]));
  if (!column.contains("generated")) return text;
  sql::ParseExpression(TextOf(column["generated"]));
  return fmt::format("{} GENERATED ALWAYS AS ({}\n)", text, TextOf(column["generated"]));
}

std::string CreateConnector(const Json& body) {
  Strings columns;
  for (const Json& column : body.value("columns", Json::array())) columns.push_back(ColumnSql(column));
  Strings partitioning = body.value("partitioned_by", Strings());
  for (std::string& entry : partitioning) {
    sql::ParseExpression(entry);
    entry += "\n";
  }
  Json options = body.value("options", Json::object());
  for (const char* key : {"connector", "type"}) {
    if (body.contains(key)) options[key] = body[key];
  }
  return fmt::format("CREATE TABLE {}{} WITH {}{}", NameIn(body),
                     columns.empty() ? "" : " (" + Join(columns) + ")", OptionList(options),
                     partitioning.empty() ? "" : " PARTITIONED BY (" + Join(partitioning) + ")");
}

ApiStatement WithQuery(const std::string& start, const Json& body) {
  return {start + body.at("query").get<std::string>(), start.size()};
}

}  // namespace

ApiStatement StatementFor(const Route& route) {
  const auto& [operation, raw_id, body] = route;
  const std::string id = QuoteText(raw_id);
  if (operation == "runSql") return {body.at("sql"), 0};
  if (operation == "createPipeline")
    return WithQuery(fmt::format("CREATE STREAMING PIPELINE {} WITH {} AS ", NameIn(body),
                                 OptionList(PipelineOptions(body))),
                     body);
  if (operation == "updatePipeline")
    return {fmt::format("ALTER STREAMING PIPELINE {} SET {}", id, Change(PipelineOptions(body)))};
  if (operation == "restartPipeline") return {"RESTART PIPELINE " + id};
  if (operation == "deletePipeline") return {"DROP PIPELINE " + id};
  if (operation == "createPipe")
    return WithQuery(
        fmt::format("CREATE PIPE {} OPTIONS {} AS ", NameIn(body), OptionList(PipeOptions(body))), body);
  if (operation == "updatePipe")
    return {fmt::format("ALTER PIPE {} SET OPTIONS {}", id, Change(PipeOptions(body)))};
  if (operation == "restartPipe") return {fmt::format("ALTER PIPE {} SET PIPE_EXECUTION_PAUSED = false", id)};
  if (operation == "deletePipe") return {"DROP PIPE " + id};
  if (operation == "createConnectionTable") return {CreateConnector(body)};
  if (operation == "deleteConnectionTable") return {"DROP TABLE " + id};
  return {};
}

}  // namespace lakepipe::server

#include "server/api/changes.h"

#include "sql/masking.h"
#include "sql/print.h"

namespace lakepipe::server {
namespace {

std::string TextOf(const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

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

template <typename Statement>
Change Described(const Statement& statement) {
  return {statement, sql::Print(statement)};
}

sql::Options OptionsFrom(const Json& object) {
  sql::Options options;
  for (const auto& [key, value] : object.items()) options.push_back({key, TextOf(value)});
  return options;
}

sql::Create CreateFrom(const Json& body, const Json& options) {
  sql::Create create{.options = OptionsFrom(options)};
  for (const char* key : {"schema", "name"}) {
    if (body.contains(key)) create.name.parts.push_back(sql::CheckedName(TextOf(body[key])));
  }
  return create;
}

sql::CreateFlow CreateFlow(sql::FlowSpelling spelling, const Json& body, const Json& options) {
  const std::string query = body.at("query");
  sql::RefuseMasked(query);
  return {CreateFrom(body, options), spelling, sql::ParseFlowBody(query, spelling)};
}

sql::AlterFlow AlterFlow(sql::FlowSpelling spelling, const sql::Name& id, const Json& options) {
  if (options.empty())
    throw Error(kInvalid, "the request changes nothing").Hint("Give it a field, such as stop or paused");
  return {spelling, id, sql::AlterFlow::kSet, OptionsFrom(options)};
}

sql::ColumnDefinition ColumnFrom(const Json& json) {
  const std::string name = json.at("name");
  sql::ColumnDefinition column{.name = sql::CheckedName(name), .written_name = name};
  column.type = sql::ParseType(TextOf(json.at("type")));
  column.not_null = !json.value("nullable", true);
  column.metadata = Lower(json.value("metadata", ""));
  if (json.contains("generated")) column.generated = sql::ParseStoredExpr(TextOf(json["generated"]));
  return column;
}

sql::CreateConnector CreateConnector(const Json& body) {
  Json options = body.value("options", Json::object());
  for (const char* key : {"connector", "type"}) {
    if (body.contains(key)) options[key] = body[key];
  }
  sql::CreateConnector create{CreateFrom(body, options)};
  for (const Json& column : body.value("columns", Json::array()))
    create.columns.push_back(ColumnFrom(column));
  for (const std::string& entry : body.value("partitioned_by", Strings()))
    create.partitioning.push_back(sql::ParsePartitionEntry(entry));
  return create;
}

}  // namespace

std::optional<Change> ChangeFor(const Route& route) {
  using enum sql::FlowSpelling;
  const auto& [operation, raw_id, body] = route;
  const sql::Name id{.parts = {raw_id}, .is_id = true};
  if (operation == "createPipeline") return Described(CreateFlow(kPipeline, body, PipelineOptions(body)));
  if (operation == "updatePipeline") return Described(AlterFlow(kPipeline, id, PipelineOptions(body)));
  if (operation == "restartPipeline")
    return Described(sql::AlterFlow{kPipeline, id, sql::AlterFlow::kRestart});
  if (operation == "deletePipeline") return Described(sql::Drop{sql::ObjectKind::kPipeline, id});
  if (operation == "createPipe") return Described(CreateFlow(kPipe, body, PipeOptions(body)));
  if (operation == "updatePipe") return Described(AlterFlow(kPipe, id, PipeOptions(body)));
  if (operation == "restartPipe") return Described(AlterFlow(kPipe, id, PipeOptions({{"paused", false}})));
  if (operation == "deletePipe") return Described(sql::Drop{sql::ObjectKind::kPipe, id});
  if (operation == "createConnectionTable") return Described(CreateConnector(body));
  if (operation == "deleteConnectionTable") return Described(sql::Drop{sql::ObjectKind::kTable, id});
  return std::nullopt;
}

}  // namespace lakepipe::server

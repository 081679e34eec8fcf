#include "statements/flows/show_create.h"

#include "planning/column_mapping.h"
#include "planning/evolution.h"
#include "planning/flow_body.h"
#include "planning/routes.h"
#include "planning/spelling.h"
#include "sql/masking.h"
#include "sql/print.h"
#include "statements/core/results.h"
#include "statements/flows/lookup.h"
#include "statements/flows/options/pipe_options.h"

namespace lakepipe::statements {
namespace {

// None while the flow fills all those that it would without a list.
Strings ColumnsToList(const planning::Environment& environment, const store::Flow& flow,
                      bool was_listed) try {
  const iceberg::Table table = planning::TargetTableOf(environment, flow);
  const Strings filled = planning::FilledColumns(table, flow.target);
  const Strings by_position = planning::PositionalColumns(
      planning::TargetFor({}, table, environment.FindConnector(flow.target.sink)));
  // Without a list, CREATE refuses an output that has the name of another column.
  const auto is_crossed = [&](const planning::Route& route) {
    return !route.is_field() && !route.is_by_name() && std::ranges::contains(filled, route.output[0]);
  };
  const bool needs_list =
      by_position != filled || std::ranges::any_of(planning::RoutesOf(environment, flow, table), is_crossed);
  return needs_list || was_listed ? filled : Strings();
} catch (const Error&) {
  return flow.target.columns;
}

// All that the flow fills, if one of them has another name than its query was written for.
Strings RenamedColumns(const planning::Environment& environment, const store::Flow& flow) try {
  const iceberg::Table table = planning::TargetTableOf(environment, flow);
  const Strings filled = planning::FilledColumns(table, flow.target);
  return filled == flow.target.columns ? Strings() : filled;
} catch (const Error&) {
  return {};
}

// `select`, less the outputs that the stored flow's * leaves out.
std::string WithoutUnselected(const planning::Environment& environment, store::Flow flow,
                              const std::string& select) {
  if (flow.source.unselected.empty()) return select;
  const iceberg::Table table = planning::TargetTableOf(environment, flow);
  const Strings given = planning::OutputsIn(planning::RoutesOf(environment, flow, table));
  flow.source.unselected.clear();
  Strings extra = planning::OutputsIn(planning::RoutesOf(environment, flow, table));
  std::erase_if(extra, [&](const std::string& name) { return std::ranges::contains(given, name); });
  return extra.empty() ? select
                       : fmt::format("SELECT * EXCEPT{} FROM ({})", sql::PrintNameList(extra), select);
}

std::string PortableInsert(const planning::Environment& environment, const store::Flow& pipeline) {
  const sql::FlowBody body = sql::ParseFlowBody(pipeline.query.text, pipeline.spelling);
  // Under schema evolution the outputs find their columns by name, as they did at first.
  const bool is_as_written = body.by_name || planning::Evolves(environment, pipeline);
  Strings columns = is_as_written ? RenamedColumns(environment, pipeline)
                                  : ColumnsToList(environment, pipeline, !body.columns.empty());
  if (columns.empty() && is_as_written) columns = body.columns;
  const Span select = body.query->span;
  return fmt::format("INSERT INTO {}{} {}", store::QuoteFullName(pipeline.target.sink),
                     body.by_name && columns.empty() ? " BY NAME" : sql::PrintNameList(columns),
                     WithoutUnselected(environment, pipeline,
                                       planning::WithFullNames(body.TextOf(select), select.begin, *body.query,
                                                               pipeline.query.settings)));
}

std::string SettingsAsOptions(const query::Settings& settings) {
  return fmt::format(", cz.sql.timezone = {}, cz.sql.cast.mode = '{}'", sql::QuoteText(settings.time_zone),
                     settings.tolerant_casts ? "tolerant" : "strict");
}

}  // namespace

std::string CopyStatementToday(const planning::Environment& environment, const store::Flow& pipe) {
  return planning::CopyStatement(pipe, pipe.target.by_name
                                           ? RenamedColumns(environment, pipe)
                                           : ColumnsToList(environment, pipe, pipe.written.lists_columns));
}

std::string PipeDefinition(const planning::Environment& environment, const store::Flow& pipe) {
  store::Options options = pipe.written.options;
  // A reset has happened already. Running it again would load records twice, or skip some.
  options.erase(kResetOption);
  options[kHintOption] = PortableHints(pipe);
  options["comment"] = pipe.comment;
  std::string text = "PIPE " + store::QuoteFullName(pipe.name);
  for (const auto& [key, value] : options) {
    if (!value.empty())
      text += fmt::format("\n  {} {}{}", Upper(key), key == "comment" ? "" : "= ", sql::QuoteText(value));
  }
  return text + "\nAS " + CopyStatementToday(environment, pipe);
}

std::string PipelineDefinition(const store::Flow& pipeline, const std::string& body,
                               const std::string& more_options) {
  const store::CommitPolicy& policy = pipeline.policy;
  const int64_t micros = policy.interval_micros;
  return fmt::format(
      "STREAMING PIPELINE {}{}\nWITH (parallelism = {}, checkpoint_interval = '{}', virtual_cluster = "
      "{}{})\nAS {}",
      store::QuoteFullName(pipeline.name), sql::PrintComment(pipeline.comment),
      policy.workers > 0 ? std::to_string(policy.workers) : "'auto'",
      micros % 1000 == 0 ? fmt::format("{} ms", micros / 1000) : fmt::format("{} microseconds", micros),
      sql::QuoteText(store::VirtualClusterName(policy.virtual_cluster)), more_options,
      sql::MaskSecrets(body));
}

ResolvedTable ShowCreateFlow(Invocation& call, const sql::Show& show) {
  const store::Flow flow = RequireFlow(call, show.spelling, show.name);
  if (flow.spelling == sql::FlowSpelling::kPipe)
    return SqlTable("CREATE " + PipeDefinition(call.environment, flow));
  return SqlTable("CREATE " + PipelineDefinition(flow, PortableInsert(call.environment, flow),
                                                 SettingsAsOptions(flow.query.settings)));
}

}  // namespace lakepipe::statements

#include "planning/connector_change.h"

#include "planning/column_mapping.h"
#include "planning/evolution.h"
#include "planning/flow_body.h"
#include "planning/flow_spec.h"
#include "planning/routes.h"
#include "planning/sources/flow_source.h"
#include "planning/tables/names.h"
#include "planning/tables/sinks.h"

namespace lakepipe::planning {
namespace {

bool Writes(const store::Flow& flow, const store::Connector& sink) {
  return flow.target.sink == sink.name || flow.target.table.name.catalog == "@" + sink.id;
}

// By the new settings alone, since the old ones may be what no longer works.
iceberg::Table RequireSameTable(const Environment& environment, const store::Flow& flow,
                                const store::Connector& old, const store::Connector& replacement) {
  auto table = replacement.table == old.table ? FindSinkTable(environment, replacement) : std::nullopt;
  if (table && table->metadata->uuid() == flow.target.table.uuid) return *std::move(table);
  throw Error(kInvalid, "its position is in table {}, so the sink cannot change its table or its catalog",
              old.table.ToString())
      .Hint("Create another sink, and another {}", flow.kind());
}

void RequireStillDeclared(const Strings& filled, const store::Connector& old,
                          const store::Connector& replacement) {
  const auto declares = [](const store::Connector& sink, const std::string& name) {
    return sink.columns.empty() || std::ranges::contains(sink.columns, name, &sql::ColumnDefinition::name);
  };
  for (const std::string& name : filled) {
    if (declares(old, name) && !declares(replacement, name))
      throw Error(kInvalid, "it fills the column {}, which the sink would lack", sql::QuoteName(name));
  }
}

struct Change {
  const Environment& environment;  // With the replacement.
  const iceberg::Table& table;
  Routes before;
};

void RequireRunsAsBefore(const Change& change, const store::Flow& flow) {
  query::Target target = TargetOf(change.table, change.before.columns);
  target.fields_by_name = flow.target.by_name;
  // A struct that has gained a field may now be matched by position.
  target.matching = query::Target::kListed;
  RequireRunnable(
      change.environment.engine,
      query::CompileFlow(*QueryOf(flow), ResolverOf(change.environment, flow), flow.query.settings, target),
      change.table);
}

// As CREATE would.
store::Flow MatchedAnew(const Change& change, store::Flow flow) {
  if (flow.spelling == sql::FlowSpelling::kPipe) throw Error(kInvalid, "its query would give other columns");
  ReadFlowBody(change.environment, sql::ParseFlowBody(flow.query.text, flow.spelling), flow);
  RequireSameRoutes(change.before, RoutesOf(change.environment, flow, change.table));
  return flow;
}

store::Flow WithoutNewColumns(store::Flow flow, const store::Connector& old,
                              const store::Connector& replacement) {
  for (const sql::ColumnDefinition& column : replacement.columns) {
    if (replacement.is_source &&
        !std::ranges::contains(old.columns, column.name, &sql::ColumnDefinition::name))
      flow.source.unselected.push_back(column.name);
  }
  return flow;
}

// For a flow that neither had nor has schema evolution.
store::Flow FollowFixed(const Change& change, const store::Flow& flow, const store::Connector& old,
                        const store::Connector& replacement) {
  const auto gives_the_same = [&](const store::Flow& candidate) {
    return RoutesOf(change.environment, candidate, change.table).outputs == change.before.outputs;
  };
  if (gives_the_same(flow)) {
    RequireRunsAsBefore(change, flow);
    return flow;
  }
  try {
    return MatchedAnew(change, flow);
  } catch (const Error& error) {
    // A script gives a new column to the source before it gives it to the sink.
    store::Flow narrowed = WithoutNewColumns(flow, old, replacement);
    if (!error.is_refusal() || !gives_the_same(narrowed)) throw;
    RequireRunsAsBefore(change, narrowed);
    return narrowed;
  }
}

std::string AdviceOn(const store::Flow& flow, const store::Connector& replacement, bool ends_evolution) {
  if (ends_evolution)
    return "First declare, in its source, the columns that schema evolution has added to the table";
  if (!replacement.is_source)
    return fmt::format("First replace the {} with one that lists the columns that it is to fill",
                       flow.kind());
  return "First replace the pipeline with one that suits both definitions, and names its columns in place of "
         "*. "
         "To rename a column, declare the new one beside the old, replace the pipeline, and then leave the "
         "old out";
}

}  // namespace

bool Uses(const store::Flow& flow, const store::Connector& connector) {
  return std::ranges::contains(flow.query.tables_read, connector.name) || Writes(flow, connector);
}

store::Flow FollowReplacement(const Environment& environment, const store::Flow& flow,
                              const store::Connector& replacement, const std::string& topic_id) {
  const Environment stored = environment.WithoutDrafts();
  const store::Connector old = stored.FindConnector(replacement.name).value();
  store::Flow next = flow;
  ++next.generation;
  RequireSamePosition(environment, flow, next, topic_id);
  const iceberg::Table table = Writes(flow, old) ? RequireSameTable(environment, flow, old, replacement)
                                                 : TargetTableOf(environment, flow);
  if (old.is_source) RequireSamePlaces(flow, old, replacement);
  const bool evolved = Evolves(stored, flow);
  const bool evolves = Evolves(environment, flow);
  if (evolved && evolves && (!old.is_source || replacement.generation == old.generation)) return next;
  try {
    if (!evolves && flow.target.sink == old.name)
      RequireStillDeclared(FilledColumns(table, flow.target), old, replacement);
    const Change change{environment, table, RoutesOf(stored, flow, table)};
    return evolved || evolves ? MatchedAnew(change, next) : FollowFixed(change, next, old, replacement);
  } catch (const Error& error) {
    if (!error.is_refusal()) throw;
    // Its own hint is for whoever writes the query.
    throw Error(error).Hint("{}", AdviceOn(flow, replacement, evolved && !evolves));
  }
}

}  // namespace lakepipe::planning

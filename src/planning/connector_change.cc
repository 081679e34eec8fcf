#include "planning/connector_change.h"

#include "planning/column_mapping.h"
#include "planning/evolution.h"
#include "planning/flow_body.h"
#include "planning/flow_spec.h"
#include "planning/routes.h"
#include "planning/sources/flow_source.h"
#include "planning/tables/names.h"
#include "planning/tables/sinks.h"
#include "query/table_columns.h"
#include "sql/table_names.h"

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

// The replacement of a table that the query joins adds its new columns to that table.
void RequireRoomInJoin(const Environment& environment, const store::Flow& flow,
                       const store::Connector& sink) {
  const auto table = FindSinkTable(environment, sink);
  if (!table) return;
  const sql::ColumnUse use = sql::ColumnUseIn(*QueryOf(environment, flow));
  const auto held = query::ColumnsOf(*table->metadata);
  for (const sql::ColumnDefinition& column : sink.columns) {
    if (std::ranges::contains(held, column.name, &sql::ColumnDefinition::name)) continue;
    if (!use.has_star && !use.has_natural_join && !use.names.contains(column.name)) continue;
    throw Error(kInvalid, "the new column {} could change what its query means", sql::QuoteName(column.name))
        .Hint("First replace the {} with one that names each column with its table, in place of *",
              flow.kind());
  }
}

// Makes the flow go on with a replacement. Nobody has written a new query, so no value may change its place.
class Follower {
 public:
  Follower(const Environment& environment, const store::Flow& flow, const iceberg::Table& table,
           const store::Connector& old, const store::Connector& replacement)
      : environment_(environment),
        table_(table),
        old_(old),
        replacement_(replacement),
        before_(RoutesOf(environment.WithoutDrafts(), flow, table)) {}

  store::Flow WithoutEvolution(const store::Flow& flow) const {
    const bool is_unchanged = GivesSameOutputs(flow);
    if (is_unchanged && flow.source.unselected.empty()) return Runnable(flow);
    try {
      return MatchedAnew(flow);
    } catch (const Error& error) {
      // A script gives a new column to the source before it gives it to the sink.
      const store::Flow narrowed = WithoutNewColumns(flow);
      if (!error.is_refusal() || !GivesSameOutputs(narrowed)) throw;
      return Runnable(narrowed);
    }
  }

  // New outputs go by their names.
  store::Flow WithEvolution(store::Flow flow, bool had_it) const {
    if (!had_it) flow.target.output_names = OutputsIn(before_);
    flow.source.unselected.clear();
    RequireEvolvable(environment_, flow, table_);
    if (before_.empty()) return flow;
    const Routes after = RoutesOf(environment_, flow, table_);
    RequireNoneMoved(before_, after);
    RequireNewOnesByName(before_, after);
    // What came from the message under its own name comes back with the next message that has it.
    Routes lasting = before_;
    std::erase_if(lasting,
                  [&](const Route& route) { return route.output == route.column && !IsDropped(route); });
    Routes kept = after;
    std::erase_if(
        kept, [&](const Route& route) { return IsDropped(route) || !std::ranges::contains(lasting, route); });
    RequireNoneEmptied(lasting, kept);
    return flow;
  }

  // As CREATE would.
  store::Flow MatchedAnew(store::Flow flow) const {
    if (flow.spelling == sql::FlowSpelling::kPipe)
      throw Error(kInvalid, "its query would give other columns");
    ReadFlowBody(environment_, sql::ParseFlowBody(flow.query.text, flow.spelling), flow);
    RequireSameRoutes(flow);
    return flow;
  }

 private:
  bool GivesSameOutputs(const store::Flow& flow) const {
    return OutputsIn(RoutesOf(environment_, flow, table_)) == OutputsIn(before_);
  }

  // Whether it starts at a metadata or generated column that the replacement lacks.
  bool IsDropped(const Route& route) const {
    const auto column = std::ranges::find(old_.columns, route.output[0], &sql::ColumnDefinition::name);
    return old_.is_source && column != old_.columns.end() &&
           (!column->metadata.empty() || column->generated) &&
           !std::ranges::contains(replacement_.columns, column->name, &sql::ColumnDefinition::name);
  }

  store::Flow WithoutNewColumns(store::Flow flow) const {
    for (const sql::ColumnDefinition& column : replacement_.columns) {
      if (old_.is_source && !std::ranges::contains(old_.columns, column.name, &sql::ColumnDefinition::name))
        flow.source.unselected.push_back(column.name);
    }
    return flow;
  }

  store::Flow Runnable(const store::Flow& flow) const {
    RequireRunnable(environment_.engine, CompileStored(environment_, flow, table_), table_);
    RequireSameRoutes(flow);
    return flow;
  }

  void RequireSameRoutes(const store::Flow& flow) const {
    if (before_.empty()) return;
    const Routes after = RoutesOf(environment_, flow, table_);
    RequireNoneMoved(before_, after);
    RequireNewOnesByName(before_, after);
    RequireNoneEmptied(before_, after);
  }

  const Environment& environment_;
  const iceberg::Table& table_;
  const store::Connector& old_;
  const store::Connector& replacement_;
  const Routes before_;  // None if the flow could not run, so that the replacement is its repair.
};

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
  if (old.is_source) RequireSamePlaces(environment, flow, old, replacement);
  if (!old.is_source && std::ranges::contains(flow.query.tables_read, old.name))
    RequireRoomInJoin(environment, flow, replacement);
  const bool evolved = Evolves(stored, flow);
  const bool evolves = Evolves(environment, flow);
  if (evolved && evolves && (!old.is_source || replacement.generation == old.generation)) return next;
  try {
    if (!evolves && flow.target.sink == old.name)
      RequireStillDeclared(FilledColumns(table, flow.target), old, replacement);
    const Follower follower(environment, flow, table, old, replacement);
    if (evolves) return follower.WithEvolution(next, evolved);
    return evolved ? follower.MatchedAnew(next) : follower.WithoutEvolution(next);
  } catch (const Error& error) {
    if (!error.is_refusal()) throw;
    // Its own hint is for whoever writes the query.
    throw Error(error).Hint("{}", AdviceOn(flow, replacement, evolved && !evolves));
  }
}

}  // namespace lakepipe::planning

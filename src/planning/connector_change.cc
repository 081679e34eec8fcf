#include "planning/connector_change.h"

#include <ranges>

#include "planning/column_mapping.h"
#include "planning/evolution.h"
#include "planning/flow_body.h"
#include "planning/flow_spec.h"
#include "planning/sources/flow_source.h"
#include "planning/tables/names.h"
#include "planning/tables/sinks.h"

namespace lakepipe::planning {
namespace {

// Each output of a query, and the column that it fills.
struct Mapping {
  Strings outputs;
  Strings columns;
};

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

// None if the query cannot be compiled.
Strings OutputsOf(const Environment& environment, const store::Flow& flow) try {
  if (Evolves(environment, flow)) return flow.target.output_names;
  Strings names;
  for (const query::Column& column :
       query::CompileTracingRecords(*QueryOf(flow), ResolverOf(environment, flow), flow.query.settings,
                                    nullptr)
           .columns)
    names.push_back(Lower(column.name));
  return names;
} catch (const Error& error) {
  if (!error.is_refusal()) throw;
  return {};
}

void RequireSameColumns(const Mapping& before, const Mapping& after) {
  for (const auto& [output, column] : std::views::zip(before.outputs, before.columns)) {
    if (std::ranges::count(before.outputs, output) != 1) continue;
    for (const auto& [new_output, new_column] : std::views::zip(after.outputs, after.columns)) {
      if (new_output != output || new_column == column) continue;
      throw Error(kInvalid, "{} would go into the column {}, and no longer into {}", sql::QuoteName(output),
                  sql::QuoteName(new_column), sql::QuoteName(column));
    }
  }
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

  const bool evolved = Evolves(stored, flow);
  const bool evolves = Evolves(environment, flow);
  if (evolved && evolves && replacement.generation == old.generation) return next;
  if (!evolves && flow.target.sink == old.name)
    RequireStillDeclared(FilledColumns(table, flow.target), old, replacement);
  const Strings outputs = OutputsOf(stored, flow);
  if (!evolved && !evolves && outputs == OutputsOf(environment, flow)) {
    RequireRunnable(environment.engine, CompileStored(environment, next, table), table);
    return next;
  }

  // A * gives other columns now, or they go by other rules. So they are matched anew, as CREATE would.
  if (flow.spelling == sql::FlowSpelling::kPipe) throw Error(kInvalid, "its query would give other columns");
  ReadFlowBody(environment, sql::ParseFlowBody(flow.query.text, flow.spelling), next);
  RequireSameColumns({outputs, FilledColumns(table, flow.target)},
                     {OutputsOf(environment, next), next.target.columns});
  return next;
}

}  // namespace lakepipe::planning

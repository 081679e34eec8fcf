#pragma once

#include "planning/core/environment.h"
#include "store/flow.h"

// Flows whose sink has schema_evolution = true. The source's grown columns are kept in a property of the
// target, and change in the same commit as its schema.
namespace lakepipe::planning {

bool Evolves(const Environment& environment, const store::Flow& flow);

// `source` with the columns that it has gained in the flow with this id. Nothing if there are none.
std::optional<store::Connector> GrownSource(const Environment& environment, store::Connector source,
                                            const std::string& flow_id, const iceberg::Table& target);

// At CREATE: decides which columns the query's outputs fill, and returns the target as it will be. `compile`
// plans the query without a target. It is asked to use the grown source if the declared one will not do.
query::Target FirstEvolvingTarget(const iceberg::Table& table, const query::Target& typed,
                                  const std::function<query::Plan(bool is_grown)>& compile,
                                  store::Flow& flow);

struct EvolvedColumns {
  Strings filled;                      // The target's columns that the flow fills now.
  std::vector<query::Column> outputs;  // One for each of those.
  Strings from_source;                 // The source's columns.
  bool takes_new = false;              // Whether a new field of the source would become a column.
};
// Throws if the flow could not run.
EvolvedColumns ColumnsAsEvolved(const Environment& environment, const store::Flow& flow,
                                const iceberg::Table& target);

// Throws if the table could not be made to take the flow's rows. It changes nothing.
void RequireEvolvable(const Environment& environment, const store::Flow& flow, const iceberg::Table& target);

// Throws kSchemaChanged after making room in the table, now or when the plan meets a wider message.
query::Plan CompileEvolving(const Environment& environment, const store::Flow& flow,
                            const iceberg::Table& target);

}  // namespace lakepipe::planning

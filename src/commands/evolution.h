#pragma once

#include "commands/pipelines.h"

namespace lakepipe::commands {

// Pipelines whose sink has schema_evolution = true. The source's grown columns are kept in a property of the
// target, and change in the same commit as its schema.

bool Evolves(Context& context, const store::Pipeline& pipeline);

// At CREATE: decides which columns the query's outputs fill, and returns the target as it will be.
query::Target FirstEvolvingTarget(const iceberg::Table& table, const std::vector<query::Column>& outputs,
                                  const Strings& filled, bool are_listed, store::Pipeline& pipeline);

// Throws kSchemaChanged after making room in the table, now or when the plan meets a wider message.
query::Plan CompileEvolving(Context& context, const store::Pipeline& pipeline, const iceberg::Table& target);

}  // namespace lakepipe::commands

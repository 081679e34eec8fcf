#pragma once

#include "statements/core/invocation.h"

// Finds the flow that a statement names, by its name or its id, and halts it for a change.
namespace lakepipe::statements {

std::optional<store::Flow> FindFlow(const Invocation& call, sql::FlowSpelling spelling,
                                    const sql::Name& name);
// Throws kNotFound, with a suggestion.
store::Flow RequireFlow(const Invocation& call, sql::FlowSpelling spelling, const sql::Name& name);
// In order of name.
std::vector<store::Flow> FlowsSpelt(store::Definitions& definitions, sql::FlowSpelling spelling);

// Commits the batch in hand on every node, and runs `change` on the definition before the flow goes on. That
// batch may have failed it. `change` must store what it changes. The definitions must be locked.
void WhileHalted(Invocation& call, const store::Flow& flow,
                 const std::function<void(store::Flow& stored)>& change);

}  // namespace lakepipe::statements

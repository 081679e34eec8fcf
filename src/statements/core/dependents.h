#pragma once

#include "planning/core/environment.h"
#include "store/flow.h"

// What stands in the way of dropping an object.
namespace lakepipe::statements {

// Throws kInUse unless `users` is empty.
void RequireUnused(std::string_view kind, const sql::Name& name, const Strings& users);

// The labels of the flows that are chosen, such as "pipe public.p".
Strings FlowsWhere(store::Definitions& definitions, const std::function<bool(const store::Flow&)>& is_chosen);
Strings FlowsReading(store::Definitions& definitions, const store::ObjectName& table);

// For a catalog that is about to become unreachable. Throws kInUse if a flow or a sink needs it, and takes
// table streams' positions out of it.
void ReleaseCatalog(const planning::Environment& environment, const std::string& catalog,
                    std::string_view kind, const sql::Name& name);

}  // namespace lakepipe::statements

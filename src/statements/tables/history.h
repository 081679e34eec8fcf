#pragma once

#include "statements/core/invocation.h"

// Tags on a table's snapshots, and going back to one.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::ChangeTag& statement);
Result Execute(Invocation& call, const sql::RestoreTable& statement);

}  // namespace lakepipe::statements

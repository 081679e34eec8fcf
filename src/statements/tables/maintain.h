#pragma once

#include "statements/core/invocation.h"

// OPTIMIZE, VACUUM and SHOW SNAPSHOTS.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::Maintain& statement);
ResolvedTable ShowSnapshots(Invocation& call, const sql::Show& show);

}  // namespace lakepipe::statements

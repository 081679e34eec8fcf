#pragma once

#include "statements/core/invocation.h"

// DELETE, UPDATE, MERGE and TRUNCATE, and EXPLAIN of whatever reads rows.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::ChangeRows& statement);
Result Execute(Invocation& call, const sql::Explain& statement);

}  // namespace lakepipe::statements

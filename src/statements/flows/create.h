#pragma once

#include "statements/core/invocation.h"

// CREATE [OR REPLACE] of pipes and pipelines.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::CreateFlow& statement);
void WarnIfDifferent(Invocation& call, const sql::CreateFlow& statement);

}  // namespace lakepipe::statements

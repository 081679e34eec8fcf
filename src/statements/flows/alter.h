#pragma once

#include "statements/core/invocation.h"

// ALTER, START, STOP, RESTART and DROP of pipes and pipelines.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::AlterFlow& statement);
void DropFlow(Invocation& call, sql::FlowSpelling spelling, const sql::Drop& drop);

}  // namespace lakepipe::statements

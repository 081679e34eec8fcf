#pragma once

#include "statements/core/invocation.h"

// CREATE and DROP of Kafka external tables.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::CreateExternalTable& statement);
void WarnIfDifferent(Invocation& call, const sql::CreateExternalTable& statement);
void DropExternalTable(Invocation& call, const sql::Drop& drop);

}  // namespace lakepipe::statements

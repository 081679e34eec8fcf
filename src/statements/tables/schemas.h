#pragma once

#include "statements/core/invocation.h"

// CREATE, DROP and SHOW of schemas.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::CreateSchema& statement);
void DropSchema(Invocation& call, const sql::Drop& drop);
ResolvedTable ShowSchemas(Invocation& call, const sql::Show& show);

}  // namespace lakepipe::statements

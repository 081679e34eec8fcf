#pragma once

#include "statements/core/invocation.h"
#include "statements/core/request.h"

// SET and USE. They last for a request that has a session id.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::Set& statement);
Result Execute(Invocation& call, const sql::Use& statement);

}  // namespace lakepipe::statements

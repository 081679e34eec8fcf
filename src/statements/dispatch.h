#pragma once

#include "statements/core/invocation.h"

// From a parsed statement to the function that carries it out. A new one gets a line here.
namespace lakepipe::statements {

// Warns first, if it is a CREATE IF NOT EXISTS that describes something else than there is.
Result Dispatch(Invocation& call, const sql::Statement& statement);
// The table behind a SHOW, a DESC or a VERIFY.
ResolvedTable Show(Invocation& call, const sql::Show& show);

}  // namespace lakepipe::statements

#pragma once

#include "statements/core/invocation.h"

// SHOW, REPLAY and DISCARD DEAD LETTERS.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::CloseLetters& statement);
ResolvedTable ShowDeadLetters(Invocation& call, const sql::Show& show);

}  // namespace lakepipe::statements

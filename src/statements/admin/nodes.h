#pragma once

#include "sql/ast.h"
#include "statements/core/invocation.h"

// SHOW NODES.
namespace lakepipe::statements {

ResolvedTable ShowNodes(Invocation& call, const sql::Show& show);

}  // namespace lakepipe::statements

#pragma once

#include "statements/core/invocation.h"

// CREATE, DROP, SHOW and DESC of storage connections.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::CreateConnection& statement);
void DropConnection(Invocation& call, const sql::Drop& drop);
ResolvedTable ShowConnections(Invocation& call, const sql::Show& show);
ResolvedTable DescribeConnection(Invocation& call, const sql::Show& show);

}  // namespace lakepipe::statements

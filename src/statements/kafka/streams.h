#pragma once

#include "statements/core/invocation.h"

// CREATE, DROP, SHOW and DESC of table streams.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::CreateStream& statement);
void WarnIfDifferent(Invocation& call, const sql::CreateStream& statement);
void DropStream(Invocation& call, const sql::Drop& drop);
ResolvedTable ShowStreams(Invocation& call, const sql::Show& show);
ResolvedTable DescribeStream(Invocation& call, const sql::Show& show);

}  // namespace lakepipe::statements

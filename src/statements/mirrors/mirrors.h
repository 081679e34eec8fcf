#pragma once

#include "statements/core/invocation.h"

// CREATE, START, STOP, DROP, SHOW and DESC of mirrors.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::CreateMirror& statement);
void WarnIfDifferent(Invocation& call, const sql::CreateMirror& statement);
Result Execute(Invocation& call, const sql::AlterMirror& statement);
// Its tables stay. The definitions must not be locked.
void DropMirror(Invocation& call, const sql::Drop& drop);

ResolvedTable ShowMirrors(Invocation& call, const sql::Show& show);
ResolvedTable DescribeMirror(Invocation& call, const sql::Show& show);

}  // namespace lakepipe::statements

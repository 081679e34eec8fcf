#pragma once

#include "statements/core/invocation.h"

// What SHOW and DESC say of tables of every kind.
namespace lakepipe::statements {

ResolvedTable DescribeTable(Invocation& call, const sql::Show& show);
ResolvedTable ShowCreateTable(Invocation& call, const sql::Show& show);
ResolvedTable ShowTableProperties(Invocation& call, const sql::Show& show);
ResolvedTable ShowTables(Invocation& call, const sql::Show& show);

}  // namespace lakepipe::statements

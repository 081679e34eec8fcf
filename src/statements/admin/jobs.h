#pragma once

#include "sql/ast.h"
#include "statements/core/invocation.h"

// SHOW JOBS and DESC JOB.
namespace lakepipe::statements {

ResolvedTable ShowJobs(Invocation& call, const sql::Show& show);
ResolvedTable DescribeJob(Invocation& call, const sql::Show& show);

}  // namespace lakepipe::statements

#pragma once

#include "statements/core/invocation.h"

// VERIFY PIPE and VERIFY PIPELINE.
namespace lakepipe::statements {

ResolvedTable Verify(Invocation& call, const sql::Show& show);

}  // namespace lakepipe::statements

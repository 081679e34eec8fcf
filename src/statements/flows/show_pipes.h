#pragma once

#include "statements/core/invocation.h"

// SHOW PIPES and DESC PIPE.
namespace lakepipe::statements {

ResolvedTable ShowPipes(Invocation& call, const sql::Show& show);
ResolvedTable DescribePipe(Invocation& call, const sql::Show& show);

// RUNNING, PAUSED, FAILED or INVALID.
std::string PipeStatusOf(const store::Flow& pipe, const control::FlowHealth& health);

}  // namespace lakepipe::statements

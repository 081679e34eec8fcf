#pragma once

#include "statements/core/invocation.h"

// DESCRIBE TOPIC: what its messages hold, and a script that would load them.
namespace lakepipe::statements {

ResolvedTable DescribeTopic(Invocation& call, const sql::Show& show);
ResolvedTable ShowTopics(Invocation& call, const sql::Show& show);

}  // namespace lakepipe::statements

#pragma once

#include "statements/core/invocation.h"

// ALTER ... REFRESH.
namespace lakepipe::statements {

// Returns when all that the topic holds now is committed, or the source has ended. A flow that is stopped
// runs for that long. Throws if it fails, or if an outage lasts.
void Refresh(Invocation& call, const store::Flow& flow);

}  // namespace lakepipe::statements

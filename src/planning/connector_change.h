#pragma once

#include "planning/core/environment.h"
#include "store/flow.h"
#include "store/objects.h"

// Holds the replacement of a source or a sink against the flows that use it. It changes nothing.
namespace lakepipe::planning {

// Whether the flow reads or writes that source or sink.
bool Uses(const store::Flow& flow, const store::Connector& connector);

// The flow as it is to be stored with the replacement, which is among the drafts. Throws if it could not go
// on from its position, could not run, or would put values into other columns than it does. `topic_id` is as
// for RequireSamePosition().
store::Flow FollowReplacement(const Environment& environment, const store::Flow& flow,
                              const store::Connector& replacement, const std::string& topic_id);

}  // namespace lakepipe::planning

#pragma once

#include "flow/position/start.h"
#include "planning/sources/kafka_input.h"
#include "statements/core/invocation.h"

// Gives a flow its position in its table. The definitions must be locked, and the flow must not be running.
namespace lakepipe::statements {

// For a new flow: finds the position that it goes on from, or makes one, and warns of what that means. Throws
// kInUse if another flow has it.
void EstablishFirstPosition(Invocation& call, store::Flow& flow, const planning::KafkaInput& input,
                            const std::optional<flow::Reset>& reset, kafka::Broker& broker,
                            const kafka::Topic& topic);

// Commits a new start to the target.
void ResetPosition(const planning::Environment& environment, const store::Flow& flow,
                   const flow::Reset& reset);
// If its source has an end, moves that to where the topic ends now.
void RenewEnd(const planning::Environment& environment, store::Flow& flow);

}  // namespace lakepipe::statements

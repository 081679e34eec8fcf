#pragma once

#include "control/flow_monitor.h"

// Pipes and pipelines in one shape, the API's Flow.
namespace lakepipe::server {

// Each with `history` of its past. Leaves out those that have gone.
Json DescribeFlows(control::FlowMonitor& monitor, const Strings& ids, Millis history);
// The API's Definition. Throws kNotFound.
Json FlowDefinition(const planning::Environment& environment, const std::string& id);
Error NoSuchFlow(const std::string& id);

}  // namespace lakepipe::server

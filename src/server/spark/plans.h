#pragma once

#include "commands/service.h"
#include "server/spark/protocol.h"

namespace lakepipe::server::connect {

// Gets each response of a plan but the last, which only says that it is complete. It may block, or throw.
using Respond = std::function<void(wire::ExecuteResponse)>;

// `caller` has the identity and the cancellation.
void RunPlan(commands::Service& service, const commands::Request& caller, const wire::Plan& plan,
             const Respond& respond);

wire::ExecuteResponse CommandResponse(const commands::Result& result);

void Analyze(commands::Service& service, const commands::Request& caller, const wire::AnalyzeRequest& request,
             wire::AnalyzeResponse& response);

void Configure(commands::Service& service, const commands::Request& caller,
               const wire::ConfigRequest& request, wire::ConfigResponse& response);

}  // namespace lakepipe::server::connect

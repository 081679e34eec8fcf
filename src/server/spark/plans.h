#pragma once

#include "server/spark/protocol.h"
#include "statements/core/request.h"
#include "statements/service.h"

// Runs and analyses Spark Connect's plans as statements of the Service.
namespace lakepipe::server::connect {

// Gets each response of a plan but the last, which only says that it is complete. It may block, or throw.
using Respond = std::function<void(wire::ExecuteResponse)>;

// `caller` has the identity and the cancellation.
void RunPlan(statements::Service& service, const statements::Request& caller, const wire::Plan& plan,
             const Respond& respond);

wire::ExecuteResponse CommandResponse(const statements::Result& result);

void Analyze(statements::Service& service, const statements::Request& caller,
             const wire::AnalyzeRequest& request, wire::AnalyzeResponse& response);

void Configure(statements::Service& service, const statements::Request& caller,
               const wire::ConfigRequest& request, wire::ConfigResponse& response);

}  // namespace lakepipe::server::connect

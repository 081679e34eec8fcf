#pragma once

#include "server/api/openapi.h"
#include "statements/core/invocation.h"

// Routes for editors and consoles. None of them changes anything.
namespace lakepipe::server {

// The statements of a script, and the script with its secrets masked.
Json SplitScript(const std::string& script);

Json PreviewFlow(statements::Invocation& call, const Json& records);

Json ListTopics(statements::Invocation& call, const Route& route);
Json SampleTopic(statements::Invocation& call, const Route& route);

}  // namespace lakepipe::server

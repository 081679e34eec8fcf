#pragma once

#include "commands/service.h"
#include "server/openapi.h"

// Routes for editors and consoles. None of them changes anything.
namespace lakepipe::server {

// The statements of a script, and the script with its secrets masked.
Json SplitScript(const std::string& script);

Json PreviewFlow(commands::Invocation& call, const Json& records);

Json ListTopics(commands::Invocation& call, const Route& route);
Json SampleTopic(commands::Invocation& call, const Route& route);

}  // namespace lakepipe::server

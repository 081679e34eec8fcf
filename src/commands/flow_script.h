#pragma once

#include "commands/invocation.h"

namespace lakepipe::commands {

// Statements that define the flow again as it is, to be edited: the API's Definition. Secrets are masked.
Json FlowDefinition(Context& context, const std::string& id);

// What follows CREATE in SHOW CREATE PIPE.
std::string PipeDefinition(Context& context, const store::Pipe& pipe);

}  // namespace lakepipe::commands

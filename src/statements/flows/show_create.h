#pragma once

#include "statements/core/invocation.h"

// Statements that define a flow again as it is, in any session. Secrets are masked.
namespace lakepipe::statements {

ResolvedTable ShowCreateFlow(Invocation& call, const sql::Show& show);

// What follows CREATE in SHOW CREATE PIPE.
std::string PipeDefinition(const planning::Environment& environment, const store::Flow& pipe);
// A pipe's body, with the column list that it needs today.
std::string CopyStatementToday(const planning::Environment& environment, const store::Flow& pipe);
// What follows CREATE for a pipeline with that body. `more_options` start with a comma.
std::string PipelineDefinition(const store::Flow& pipeline, const std::string& body,
                               const std::string& more_options = "");

}  // namespace lakepipe::statements

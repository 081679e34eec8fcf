#pragma once

#include "planning/core/environment.h"
#include "store/flow.h"

// A flow as a script for its user to edit and run again. Secrets are masked.
namespace lakepipe::statements {

struct EditScript {
  std::string script;
  // The rest is for a flow with a source table, and has the columns that this has gained.
  std::string source;
  std::string script_with_new_source;
};

EditScript EditScriptOf(const planning::Environment& environment, const store::Flow& flow);

}  // namespace lakepipe::statements

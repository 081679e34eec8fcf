#pragma once

#include <set>
#include <vector>

#include "control/supervisor.h"
#include "flow/letters/dead_letters.h"
#include "iceberg/spec/table.h"
#include "planning/core/environment.h"

// What maintenance needs to know of the definitions.
namespace lakepipe::control {

// Every table of the built-in catalog, of a sink and of a flow. On the way it does for each flow what one
// that is paused cannot do for itself. Never fails: a table that cannot be reached waits for the next round.
std::vector<iceberg::Table> TablesToMaintain(const planning::Environment& environment,
                                             Supervisor& supervisor);

// The names of staged files that a position names, and that may not be in their own table yet.
std::set<std::string> PendingLetterFiles(const planning::Environment& environment,
                                         const flow::DeadLetters& dead_letters);

}  // namespace lakepipe::control

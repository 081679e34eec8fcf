#pragma once

#include "statements/core/invocation.h"
#include "statements/flows/options/asked.h"

// From the options of CREATE and ALTER, in either spelling, to a flow's definition. None of this stores
// anything.
namespace lakepipe::statements {

// A pipeline's words for what is desired.
inline constexpr auto kStopModes =
    NamesOf<store::DesiredState>({{store::DesiredState::kRunning, "none"},
                                  {store::DesiredState::kStopped, "checkpoint"},
                                  {store::DesiredState::kStoppedAtOnce, "immediate"}});

// Gives a new flow its spelling, its session's settings, and its policy.
Asked ReadCreateOptions(Invocation& call, const sql::CreateFlow& statement, store::Flow& flow);
// Changes only what the options name.
Asked ReadAlterOptions(Invocation& call, const sql::Options& options, store::Flow& flow);

}  // namespace lakepipe::statements

#pragma once

#include "commands/invocation.h"
#include "flow/start.h"

// A pipe keeps its options as written, under their names in lower case.
namespace lakepipe::commands {

inline constexpr const char* kResetOption = "reset_kafka_group_offsets";
inline constexpr const char* kPausedOption = "pipe_execution_paused";
inline constexpr const char* kHintOption = "copy_job_hint";

// Checks them, and returns them under those names. Warns of hints that have no effect.
store::Options ReadPipeOptions(Invocation& call, const sql::Options& options);

flow::Reset ResetOf(const store::Options& options);
std::string ClusterOf(const store::Pipe& pipe);
// Those of the session that created it, unless its hints say otherwise.
query::Settings SettingsOf(const store::Pipe& pipe);
// The hints that give a new pipe the same settings in any session. Empty if none are needed.
std::string PortableHints(const store::Pipe& pipe);
void ApplyPipeOptions(const store::Pipe& pipe, flow::Spec& spec);

}  // namespace lakepipe::commands

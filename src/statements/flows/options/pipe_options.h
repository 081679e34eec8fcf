#pragma once

#include "statements/core/invocation.h"
#include "statements/flows/options/asked.h"

// A pipe's options. It keeps them as written, and its policy and settings follow from them.
namespace lakepipe::statements {

inline constexpr const char* kResetOption = "reset_kafka_group_offsets";
inline constexpr const char* kHintOption = "copy_job_hint";
inline constexpr const char* kVirtualClusterOption = "virtual_cluster";

// Checks them, and adds them to those that it has. Warns of hints that have no effect.
Asked ReadPipeOptions(Invocation& call, const sql::Options& options, store::Flow& pipe);
// The hints that give a new pipe the same settings in any session. Empty if none are needed.
std::string PortableHints(const store::Flow& pipe);

}  // namespace lakepipe::statements

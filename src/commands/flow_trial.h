#pragma once

#include "commands/invocation.h"

namespace lakepipe::commands {

struct Trial {
  Result rows;
  query::Rejections rejections;  // By the record's index.
  int64_t filtered = 0;
};

// Runs the flow that the request's script defines on `records`, as its workers would, and stores nothing. The
// script ends with CREATE PIPE or CREATE STREAMING PIPELINE. USE, SET, sources and sinks may come before.
// Gives at most a page of rows.
Trial TryFlow(Invocation& call, std::span<const kafka::Record> records);

}  // namespace lakepipe::commands

#pragma once

#include <cstdint>

#include "base/text.h"

// From a lone server to a cluster. The tables' files stay where they are.
namespace lakepipe::backup {

struct MovedState {
  int64_t definitions = 0;
  int64_t tables = 0;
  Strings local_tables;  // Those whose files are in no object store.
};

// Copies a stopped server's state into a PostgreSQL database that has none, all or nothing, and marks the
// directory so that no server starts there again. Safe to repeat.
MovedState MoveState(const std::string& data_directory, const std::string& url);

}  // namespace lakepipe::backup

#include <iostream>

#include "backup/move_state.h"
#include "base/error.h"
#include "base/secrets/sealing.h"
#include "cli/cli.h"
#include "db/database.h"

namespace lakepipe::cli {

int Migrate(const ServeOptions& options) {
  SetStateKeys(options.state_key);
  const backup::MovedState moved = backup::MoveState(options.data_directory, options.state);
  std::cout << fmt::format(
      "{} definitions and {} tables, with receipts and history, are now in {}. Start the nodes with --state "
      "and --warehouse.\n",
      moved.definitions, moved.tables, DescribePostgres(options.state));
  if (!moved.local_tables.empty()) {
    std::cerr << fmt::format(
        "warning: the files of {} stay on this machine's disk. Keep them, and give every node that folder at "
        "the same path\n",
        Excerpt(Join(moved.local_tables), 2000));
  }
  return 0;
}

}  // namespace lakepipe::cli

#include <iostream>

#include "base/database.h"
#include "base/error.h"
#include "cli/cli.h"
#include "commands/move_state.h"

namespace lakepipe::cli {

int Migrate(const std::string& data_directory, const std::string& state) {
  const commands::MovedState moved = commands::MoveState(data_directory, state);
  std::cout << fmt::format(
      "{} definitions and {} tables, with receipts and history, are now in {}. Start the nodes with --state "
      "and --warehouse.\n",
      moved.definitions, moved.tables, DescribePostgres(state));
  if (!moved.local_tables.empty()) {
    std::cerr << fmt::format(
        "warning: the files of {} stay on this machine's disk. Keep them, and give every node that folder at "
        "the same path\n",
        Excerpt(Join(moved.local_tables), 2000));
  }
  return 0;
}

}  // namespace lakepipe::cli

#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <set>
#include <string>

namespace lakepipe::statements {

// Lets this server's statements change a table's rows one at a time, so that quick ones cannot keep a slow
// one from ever committing. Correctness does not rest on it. Thread-safe.
class TableTurns {
 public:
  // Waits, unless the statement is cancelled. The turn lasts as long as the result.
  std::shared_ptr<void> Take(const std::string& table_uuid);

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  std::set<std::string> taken_;
};

}  // namespace lakepipe::statements

#include "statements/core/table_turns.h"

#include "base/cancellation.h"
#include "base/clock.h"

namespace lakepipe::statements {

std::shared_ptr<void> TableTurns::Take(const std::string& table_uuid) {
  std::unique_lock lock(mutex_);
  while (!taken_.insert(table_uuid).second) {
    ended_.wait_for(lock, Millis(100));
    Cancellation::Check();
  }
  return {nullptr, [this, table_uuid](void*) {
            const std::scoped_lock ending(mutex_);
            taken_.erase(table_uuid);
            ended_.notify_all();
          }};
}

}  // namespace lakepipe::statements

#include "flow/watchdog.h"

namespace lakepipe::flow {

Watchdog::~Watchdog() {
  NoteEnd();
  if (thread_.joinable()) thread_.join();
}

void Watchdog::Start(Millis patience, const Error& reason) {
  const std::scoped_lock lock(mutex_);
  if (has_ended_ || thread_.joinable()) return;
  thread_ = std::thread([this, patience, reason] {
    // Work that is just starting may miss a cancellation.
    constexpr Millis kRepeatInterval{250};
    std::unique_lock waiting(mutex_);
    for (Millis wait = patience; !ended_.wait_for(waiting, wait, [&] { return has_ended_; });
         wait = kRepeatInterval)
      work_.Cancel(reason);
  });
}

void Watchdog::NoteEnd() {
  const std::scoped_lock lock(mutex_);
  has_ended_ = true;
  ended_.notify_all();
}

}  // namespace lakepipe::flow

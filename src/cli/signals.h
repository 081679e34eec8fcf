#pragma once

#include <csignal>
#include <tuple>

#include "base/clock.h"

namespace lakepipe::cli {

// Turns SIGTERM and SIGINT into something to wait for. Create it before any thread, which inherits the mask.
class StopSignal {
 public:
  StopSignal() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    // A write past a file size limit should fail like any other.
    std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  }

  // True if one came.
  bool WaitFor(Millis time) const {
    const timespec timeout{time.count() / 1000, time.count() % 1000 * 1'000'000};
    return sigtimedwait(&signals_, nullptr, &timeout) > 0;
  }

  // From now on another signal ends the process at once.
  void Release() const { pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr); }

 private:
  sigset_t signals_{};
};

}  // namespace lakepipe::cli

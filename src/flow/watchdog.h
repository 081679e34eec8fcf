#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/cancellation.h"
#include "base/clock.h"

namespace lakepipe::flow {

// Cancels work that has not ended some time after it was asked to. Thread-safe.
class Watchdog {
 public:
  explicit Watchdog(Cancellation& work) : work_(work) {}
  ~Watchdog();

  // Only the first call counts.
  void Start(Millis patience, const Error& reason);
  void NoteEnd();

 private:
  Cancellation& work_;
  std::mutex mutex_;
  std::condition_variable ended_;
  bool has_ended_ = false;
  std::thread thread_;
};

}  // namespace lakepipe::flow

#pragma once

#include <functional>
#include <future>
#include <thread>

#include "base/clock.h"

namespace lakepipe::kafka {

// Calls back when a socket is ready or a time has come. One thread of the process watches for all. Each
// request is good for one call, and a call may come without a reason. Thread-safe.
class Waker {
 public:
  // `wake` must not block.
  explicit Waker(std::function<void()> wake);
  Waker(const Waker&) = delete;
  Waker& operator=(const Waker&) = delete;
  ~Waker();

  void WakeNow() const { wake_(); }
  void WakeWhenReady(int descriptor, bool to_write) const;
  // Replaces the last time.
  void WakeAt(SteadyClock::time_point time) const;

 private:
  std::function<void()> wake_;
  int timer_;
  uint64_t id_;
};

// Blocking work on a thread of its own, which is stopped and joined when this is destroyed.
template <typename Result>
class Errand {
 public:
  Errand(const Waker& waker, std::function<Result(const std::stop_token&)> work)
      : task_(std::move(work)),
        result_(task_.get_future()),
        thread_([this, &waker](const std::stop_token& stop) {
          task_(stop);
          waker.WakeNow();
        }) {}

  bool is_done() const { return result_.wait_for(Millis(0)) == std::future_status::ready; }
  // Throws what the work threw.
  Result Take() { return result_.get(); }

 private:
  std::packaged_task<Result(const std::stop_token&)> task_;
  std::future<Result> result_;
  std::jthread thread_;
};

}  // namespace lakepipe::kafka

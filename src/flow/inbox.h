#pragma once

#include <condition_variable>
#include <mutex>

#include "flow/cut_policy.h"
#include "kafka/broker.h"

namespace lakepipe::flow {

// What other threads ask of a flow's thread, and the one place where that thread waits. Thread-safe.
class Inbox {
 public:
  struct Requests {
    StopRequest stop = StopRequest::kNone;
    kafka::Offsets commit_up_to;
  };

  // Requests stay. A stop at once is not taken back by one after a commit.
  void RequestStop(StopRequest stop);
  void RequestCommit(const kafka::Offsets& up_to);
  // Ends the next or the running WaitUntil().
  void Notify();

  Requests WaitUntil(SteadyClock::time_point time);
  // These pass over Notify(). A stop ends both, and a request for a commit the second.
  void BackOff(Millis time);
  void DelayStart(Millis time);
  bool has_stop() const;

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool is_notified_ = false;
  Requests requests_;
};

}  // namespace lakepipe::flow

#include "statements/mirrors/mirror_watch.h"

#include "base/log.h"
#include "statements/mirrors/mirror_topics.h"

namespace lakepipe::statements {
namespace {

constexpr Millis kTopicsInterval{2000};
constexpr Millis kTroubleInterval{30'000};
// Then the next mirror has its turn.
constexpr Millis kMirrorTurn{60'000};

}  // namespace

void MirrorWatch::Close() {
  std::unique_lock lock(mutex_);
  cancellation_.Cancel({kCancelled, "the server is stopping"});
  closing_.notify_all();
  std::thread thread = std::move(thread_);
  lock.unlock();
  if (thread.joinable()) thread.join();
}

void MirrorWatch::Work() {
  const Cancellation::Scope scope(cancellation_);
  std::string last_warning;
  for (Deadline retry(Millis(0));;) {
    const bool retries = retry.passed();
    if (retries) retry = Deadline(kTroubleInterval);
    try {
      for (const store::Mirror& mirror : context_.definitions.List<store::Mirror>()) {
        if (!mirror.is_stopped) FollowTopics(context_, mirror, retries, Deadline(kMirrorTurn));
      }
    } catch (...) {
      const Error error = CurrentError();
      // The heartbeat tells of a cluster's database that is out of reach.
      if (error.code() != kCancelled && error.code() != kStorage &&
          std::exchange(last_warning, error.message()) != error.message())
        LogWarning("mirrors will look for new topics later: " + error.message());
    }
    std::unique_lock lock(mutex_);
    if (closing_.wait_for(lock, kTopicsInterval, [&] { return cancellation_.cancelled(); })) return;
  }
}

}  // namespace lakepipe::statements

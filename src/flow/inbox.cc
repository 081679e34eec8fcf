#include "flow/inbox.h"

#include <algorithm>
#include <utility>

// jemalloc's, which a sanitizer's build lacks.
extern "C" [[gnu::weak]] int mallctl(const char*, void*, size_t*, void*, size_t);

namespace lakepipe::flow {
namespace {

// What the allocator keeps for a thread is half of an idle flow's memory.
void PrepareToSleep(SteadyClock::duration time) {
  if (mallctl != nullptr && time >= Millis(200)) mallctl("thread.tcache.flush", nullptr, nullptr, nullptr, 0);
}

}  // namespace

void Inbox::RequestStop(StopRequest stop) {
  const std::scoped_lock lock(mutex_);
  if (requests_.stop != StopRequest::kAtOnce) requests_.stop = stop;
  is_notified_ = true;
  changed_.notify_all();
}

void Inbox::RequestCommit(const kafka::Offsets& up_to) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [partition, end] : up_to)
    requests_.commit_up_to[partition] = std::max(requests_.commit_up_to[partition], end);
  is_notified_ = true;
  changed_.notify_all();
}

void Inbox::Notify() {
  const std::scoped_lock lock(mutex_);
  is_notified_ = true;
  changed_.notify_all();
}

Inbox::Requests Inbox::WaitUntil(SteadyClock::time_point time) {
  PrepareToSleep(time - SteadyClock::now());
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, time, [&] { return std::exchange(is_notified_, false); });
  return requests_;
}

void Inbox::BackOff(Millis time) {
  PrepareToSleep(time);
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, time, [&] { return requests_.stop != StopRequest::kNone; });
}

void Inbox::DelayStart(Millis time) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, time,
                    [&] { return requests_.stop != StopRequest::kNone || !requests_.commit_up_to.empty(); });
}

bool Inbox::has_stop() const {
  const std::scoped_lock lock(mutex_);
  return requests_.stop != StopRequest::kNone;
}

}  // namespace lakepipe::flow

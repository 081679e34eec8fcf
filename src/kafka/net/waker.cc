#include "kafka/net/waker.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <array>
#include <map>
#include <span>

#include "base/error.h"

namespace lakepipe::kafka {
namespace {

int RequireDone(int result) {
  if (result < 0)
    throw Error(kKafkaUnavailable, "cannot wait for Kafka: {}", std::generic_category().message(errno));
  return result;
}

class Watcher {
 public:
  // It is never destroyed, since its thread never ends.
  static Watcher& Instance() {
    static Watcher& watcher = *new Watcher;
    return watcher;
  }

  uint64_t Add(const Waker& waker) {
    const std::scoped_lock lock(mutex_);
    wakers_[++last_id_] = &waker;
    return last_id_;
  }
  void Remove(uint64_t id) {
    const std::scoped_lock lock(mutex_);
    wakers_.erase(id);
  }
  // Closing a descriptor takes it out again.
  void Arm(int descriptor, uint32_t events, uint64_t id) const {
    epoll_event event{events | EPOLLONESHOT, {.u64 = id}};
    if (epoll_ctl(epoll_, EPOLL_CTL_MOD, descriptor, &event) != 0)
      RequireDone(epoll_ctl(epoll_, EPOLL_CTL_ADD, descriptor, &event));
  }

 private:
  Watcher() { std::thread(&Watcher::Work, this).detach(); }

  [[noreturn]] void Work() {
    std::array<epoll_event, 64> events{};
    while (true) {
      const int count = epoll_wait(epoll_, events.data(), events.size(), -1);
      const std::scoped_lock lock(mutex_);
      for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
        if (const auto found = wakers_.find(uint64_t{event.data.u64}); found != wakers_.end())
          found->second->WakeNow();
      }
    }
  }

  const int epoll_ = RequireDone(epoll_create1(EPOLL_CLOEXEC));
  std::mutex mutex_;
  std::map<uint64_t, const Waker*> wakers_;
  uint64_t last_id_ = 0;
};

}  // namespace

Waker::Waker(std::function<void()> wake)
    : wake_(std::move(wake)),
      timer_(RequireDone(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC))),
      id_(Watcher::Instance().Add(*this)) {}

Waker::~Waker() {
  Watcher::Instance().Remove(id_);
  close(timer_);
}

void Waker::WakeWhenReady(int descriptor, bool to_write) const {
  Watcher::Instance().Arm(descriptor, to_write ? EPOLLOUT : EPOLLIN, id_);
}

void Waker::WakeAt(SteadyClock::time_point time) const {
  const auto now = SteadyClock::now();
  // A wait of nothing would turn the timer off.
  const int64_t millis =
      std::chrono::ceil<Millis>(std::clamp(time, now + Millis(1), now + std::chrono::hours(1)) - now).count();
  const itimerspec wait{.it_value = {millis / 1000, millis % 1000 * 1'000'000}};
  RequireDone(timerfd_settime(timer_, 0, &wait, nullptr));
  WakeWhenReady(timer_, false);
}

}  // namespace lakepipe::kafka

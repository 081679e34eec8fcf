#include "scheduler.h"

#include <fmt/format.h>
#include <semaphore.h>

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <random>
#include <thread>

#include "base/clock.h"
#include "base/text.h"

namespace lakepipe::simulation {
namespace {

using std::chrono::nanoseconds;

constexpr nanoseconds kNever = nanoseconds::max();
constexpr std::chrono::sys_days kFirstDay = std::chrono::year(2030) / 1 / 1;
constexpr std::chrono::hours kLongestRun{12};

struct Thread {
  Thread() { sem_init(&turn, 0, 0); }

  sem_t turn{};
  std::thread::id id;
  nanoseconds wake{0};
  const void* awaited = nullptr;
  bool ended = false;
  Process* process = nullptr;
};

// Only the thread whose turn it is touches these.
std::list<Thread> threads;
nanoseconds now{0};
std::mt19937_64 generator;
uint64_t current_seed = 0;
uint64_t digest = 0;
thread_local Thread* self = nullptr;

void AwaitTurn() {
  while (sem_wait(&self->turn) != 0) {
  }
}

Thread& ChooseNext() {
  now = std::max(now, std::ranges::min_element(threads, {}, &Thread::wake)->wake);
  if (now > kLongestRun) Fail(now == kNever ? "deadlock" : "the run does not end");
  const auto is_ready = [](const Thread& thread) { return thread.wake <= now; };
  int64_t skipped = Random(std::ranges::count_if(threads, is_ready));
  digest = digest * 31 + now.count() + skipped;
  return *std::ranges::find_if(threads,
                               [&](const Thread& thread) { return is_ready(thread) && skipped-- == 0; });
}

void Block(const void* awaited, nanoseconds until) {
  self->awaited = awaited;
  self->wake = until;
  if (Thread& next = ChooseNext(); &next != self) {
    sem_post(&next.turn);
    AwaitTurn();
  }
  self->awaited = nullptr;
}

void WakeAll(const void* awaited) {
  for (Thread& thread : threads) {
    if (thread.awaited == awaited) thread.wake = now;
  }
}

nanoseconds TimeOf(const timespec& time) {
  return time.tv_sec > INT32_MAX ? kNever : std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

// No two readings are equal, as on a real machine.
nanoseconds ReadClock() { return now += std::chrono::microseconds(1); }

using ThreadBody = std::unique_ptr<std::thread::_State>;

struct ScheduledBody : std::thread::_State {
  ScheduledBody(Thread& own, ThreadBody inner) : thread(own), body(std::move(inner)) {}

  void _M_run() override {
    self = &thread;
    AwaitTurn();
    body->_M_run();
    body.reset();
    self = nullptr;
    thread.ended = true;
    thread.wake = kNever;
    WakeAll(&thread);
    sem_post(&ChooseNext().turn);
  }

  Thread& thread;
  ThreadBody body;
};

}  // namespace

uint64_t RunSeeded(uint64_t seed, const std::function<void()>& work) {
  generator.seed(current_seed = seed);
  now = std::chrono::hours(1);
  digest = 0;
  self = &threads.emplace_back();
  work();
  if (threads.size() > 1) Fail("a thread is still running");
  self = nullptr;
  threads.clear();
  return digest;
}

int64_t Random(int64_t bound) { return static_cast<int64_t>(generator() % bound); }

void Pause(std::chrono::microseconds time) { Block(nullptr, now + time); }

void Fail(const std::string& reason) {
  fmt::print("seed {0} failed: {1}\nReplay it with: make simulate ARGS='{0} 1{2}'\n", current_seed, reason,
             replay_words);
  std::fflush(stdout);
  std::_Exit(1);
}

Process*& CurrentProcess() { return self->process; }

// What the linker puts in place of each function that CMakeLists.txt lists. Outside a run they pass through.
#define WRAP(symbol, Result, Name, ...)                  \
  Result Real##Name(__VA_ARGS__) asm("__real_" #symbol); \
  Result Name(__VA_ARGS__) asm("__wrap_" #symbol);       \
  Result Name(__VA_ARGS__)

WRAP(_ZNSt6chrono3_V212steady_clock3nowEv, SteadyClock::time_point, SteadyNow) {
  return self != nullptr ? SteadyClock::time_point(ReadClock()) : RealSteadyNow();
}

WRAP(_ZNSt6chrono3_V212system_clock3nowEv, std::chrono::system_clock::time_point, SystemNow) {
  return self != nullptr ? kFirstDay + ReadClock() : RealSystemNow();
}

WRAP(nanosleep, int, Sleep, const timespec* time, timespec* left) {
  if (self == nullptr) return RealSleep(time, left);
  Block(nullptr, now + TimeOf(*time));
  return 0;
}

WRAP(getentropy, int, Entropy, void* bytes, size_t size) {
  if (self == nullptr) return RealEntropy(bytes, size);
  std::generate_n(static_cast<uint8_t*>(bytes), size, [] { return generator(); });
  return 0;
}

WRAP(pthread_mutex_lock, int, Lock, pthread_mutex_t* mutex) {
  if (self == nullptr) return RealLock(mutex);
  while (pthread_mutex_trylock(mutex) != 0) Block(mutex, kNever);
  return 0;
}

WRAP(pthread_mutex_unlock, int, Unlock, pthread_mutex_t* mutex) {
  if (self != nullptr) WakeAll(mutex);
  return RealUnlock(mutex);
}

// The toolchain's C library has only this timed wait, which goes by the wall clock.
WRAP(pthread_cond_timedwait, int, WaitUntil, pthread_cond_t* condition, pthread_mutex_t* mutex,
     const timespec* time) {
  if (self == nullptr) return RealWaitUntil(condition, mutex, time);
  Unlock(mutex);
  Block(condition, TimeOf(*time) == kNever ? kNever : TimeOf(*time) - kFirstDay.time_since_epoch());
  return Lock(mutex);
}

WRAP(_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE, void, Wait,
     std::condition_variable* condition, std::unique_lock<std::mutex>& lock) {
  if (self == nullptr) return RealWait(condition, lock);
  const timespec never{INT64_MAX, 0};
  WaitUntil(condition->native_handle(), lock.mutex()->native_handle(), &never);
}

WRAP(_ZNSt18condition_variable10notify_allEv, void, NotifyAll, std::condition_variable* condition) {
  self != nullptr ? WakeAll(condition->native_handle()) : RealNotifyAll(condition);
}

WRAP(_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE, void, Start,
     std::thread* handle, ThreadBody body, void (*depend)()) {
  if (self == nullptr) return RealStart(handle, std::move(body), depend);
  Thread& thread = threads.emplace_back();
  thread.process = self->process;
  RealStart(handle, std::make_unique<ScheduledBody>(thread, std::move(body)), depend);
  thread.id = handle->get_id();
}

WRAP(_ZNSt6thread4joinEv, void, Join, std::thread* handle) {
  if (self == nullptr) return RealJoin(handle);
  const auto thread = std::ranges::find(threads, handle->get_id(), &Thread::id);
  while (!thread->ended) Block(&*thread, kNever);
  RealJoin(handle);
  threads.erase(thread);
}

}  // namespace lakepipe::simulation

#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "base/clock.h"

namespace lakepipe::flow {

// The threads of one virtual cluster, which take turns between flows. The next turn goes to the flow that has
// had the least time. A step that takes very long no longer counts against the size. Thread-safe.
class WorkerPool {
 public:
  struct Settings {
    int threads = 1;
    bool suspended = false;
    // After this long without work it counts as suspended, and new work resumes it only if `auto_resume`.
    std::chrono::seconds auto_suspend{0};
    bool auto_resume = true;
    Millis long_step{5000};
  };
  struct Load {
    bool suspended = false;
    int running = 0;
    int queued = 0;
  };

  // The time that one flow's tasks have had. It must outlive them.
  struct Account {
    SteadyClock::duration used{0};
    // A query's. It gets a thread only when no flow waits, and does not count as work that keeps it awake.
    bool is_spare = false;
  };

  // Runs `step` whenever it has been woken, never twice at once, and again for as long as it returns true.
  class Task {
   public:
    Task(WorkerPool& pool, Account& account, std::function<bool()> step)
        : pool_(pool), account_(account), step_(std::move(step)) {}
    Task(const Task&) = delete;
    Task& operator=(const Task&) = delete;
    ~Task() { Retire(); }

    void Wake();
    // Waits for a running step. There will be no other.
    void Retire();
    // It has work, and waits for a thread.
    bool is_queued() const;

   private:
    friend class WorkerPool;
    WorkerPool& pool_;
    Account& account_;
    std::function<bool()> step_;
    bool wanted_ = false;
    bool running_ = false;
    bool retired_ = false;
  };

  explicit WorkerPool(const Settings& settings) { Configure(settings); }
  ~WorkerPool();

  void Configure(const Settings& settings);
  int threads() const;
  // Suspended, and new work will not resume it.
  bool is_suspended() const;
  Load load() const;

 private:
  void Work(int index);
  bool MayRun(int index) const;
  void AddThreads(int count);
  bool IdleTooLong() const;

  mutable std::mutex mutex_;
  std::condition_variable work_available_;
  std::condition_variable step_ended_;
  Settings settings_;
  bool closing_ = false;
  std::list<SteadyClock::time_point> steps_;  // When each running one began.
  SteadyClock::time_point last_active_;
  SteadyClock::duration least_used_{0};
  std::list<Task*> ready_;
  std::vector<std::jthread> threads_;
};

}  // namespace lakepipe::flow

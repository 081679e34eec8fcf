#include "flow/workers/worker_pool.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace lakepipe::flow {

void WorkerPool::Task::Wake() {
  const std::scoped_lock lock(pool_.mutex_);
  if (retired_ || std::exchange(wanted_, true) || running_) return;
  if (!account_.is_spare && pool_.IdleTooLong() && !pool_.settings_.auto_resume)
    pool_.settings_.suspended = true;
  // Time not used while idle is not saved up, or a flow that woke with a backlog would shut out the rest.
  if (!account_.is_spare) account_.used = std::max(account_.used, pool_.least_used_);
  pool_.ready_.push_back(this);
  pool_.work_available_.notify_all();
}

void WorkerPool::Task::Retire() {
  std::unique_lock lock(pool_.mutex_);
  retired_ = true;
  pool_.ready_.remove(this);
  pool_.step_ended_.wait(lock, [&] { return !running_; });
}

bool WorkerPool::Task::is_queued() const {
  const std::scoped_lock lock(pool_.mutex_);
  return wanted_ && !running_;
}

WorkerPool::~WorkerPool() {
  const std::scoped_lock lock(mutex_);
  closing_ = true;
  work_available_.notify_all();
}

void WorkerPool::Configure(const Settings& settings) {
  const std::scoped_lock lock(mutex_);
  settings_ = settings;
  last_active_ = SteadyClock::now();
  // Threads beyond a smaller size stay, asleep.
  while (std::ssize(threads_) < settings.threads)
    threads_.emplace_back(&WorkerPool::Work, this, static_cast<int>(threads_.size()));
  work_available_.notify_all();
}

int WorkerPool::threads() const {
  const std::scoped_lock lock(mutex_);
  return settings_.threads;
}

bool WorkerPool::is_suspended() const {
  const std::scoped_lock lock(mutex_);
  return settings_.suspended;
}

WorkerPool::Load WorkerPool::load() const {
  const std::scoped_lock lock(mutex_);
  return {settings_.suspended || IdleTooLong(), running_, static_cast<int>(ready_.size())};
}

bool WorkerPool::IdleTooLong() const {
  return settings_.auto_suspend.count() > 0 && running_ == 0 && ready_.empty() &&
         SteadyClock::now() - last_active_ > settings_.auto_suspend;
}

void WorkerPool::Work(int index) {
  std::unique_lock lock(mutex_);
  while (true) {
    work_available_.wait(lock, [&] {
      return closing_ || (!ready_.empty() && !settings_.suspended && index < settings_.threads);
    });
    if (closing_) return;
    const auto next = std::ranges::min_element(
        ready_, {}, [](const Task* task) { return std::pair(task->account_.is_spare, task->account_.used); });
    Task& task = **next;
    ready_.erase(next);
    if (!task.account_.is_spare) least_used_ = std::max(least_used_, task.account_.used);
    task.wanted_ = false;
    task.running_ = true;
    ++running_;

    lock.unlock();
    const auto start = SteadyClock::now();
    const bool more = task.step_();
    lock.lock();

    const auto end = SteadyClock::now();
    if (!task.account_.is_spare) last_active_ = end;
    task.account_.used += end - start;
    task.running_ = false;
    --running_;
    task.wanted_ |= more;
    if (task.wanted_ && !task.retired_) ready_.push_back(&task);
    step_ended_.notify_all();
    if (index >= settings_.threads) work_available_.notify_all();
  }
}

}  // namespace lakepipe::flow

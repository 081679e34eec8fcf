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
  AddThreads(settings.threads + 1);
  work_available_.notify_all();
}

void WorkerPool::AddThreads(int count) {
  while (std::ssize(threads_) < count)
    threads_.emplace_back(&WorkerPool::Work, this, static_cast<int>(threads_.size()));
}

// Otherwise a few slow records would keep every other flow from loading.
bool WorkerPool::MayRun(int index) const {
  if (ready_.empty() || settings_.suspended) return false;
  const auto is_long = [&](auto start) { return SteadyClock::now() - start >= settings_.long_step; };
  return index < settings_.threads || index < settings_.threads + std::ranges::count_if(steps_, is_long);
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
  return {settings_.suspended || IdleTooLong(), static_cast<int>(steps_.size()),
          static_cast<int>(ready_.size())};
}

bool WorkerPool::IdleTooLong() const {
  return settings_.auto_suspend.count() > 0 && steps_.empty() && ready_.empty() &&
         SteadyClock::now() - last_active_ > settings_.auto_suspend;
}

void WorkerPool::Work(int index) {
  std::unique_lock lock(mutex_);
  while (true) {
    while (!closing_ && !MayRun(index)) {
      // Nobody says when a step has become long.
      if (ready_.empty() || settings_.suspended) {
        work_available_.wait(lock);
      } else {
        work_available_.wait_for(lock, settings_.long_step / 5);
      }
    }
    if (closing_) return;
    AddThreads(index + 2);
    const auto next = std::ranges::min_element(
        ready_, {}, [](const Task* task) { return std::pair(task->account_.is_spare, task->account_.used); });
    Task& task = **next;
    ready_.erase(next);
    if (!task.account_.is_spare) least_used_ = std::max(least_used_, task.account_.used);
    task.wanted_ = false;
    task.running_ = true;
    const auto start = SteadyClock::now();
    const auto step = steps_.insert(steps_.end(), start);

    lock.unlock();
    const bool more = task.step_();
    lock.lock();

    const auto end = SteadyClock::now();
    if (!task.account_.is_spare) last_active_ = end;
    task.account_.used += end - start;
    task.running_ = false;
    steps_.erase(step);
    task.wanted_ |= more;
    if (task.wanted_ && !task.retired_) ready_.push_back(&task);
    step_ended_.notify_all();
    if (index >= settings_.threads) work_available_.notify_all();
  }
}

}  // namespace lakepipe::flow

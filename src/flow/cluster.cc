#include "flow/cluster.h"

#include <algorithm>
#include <utility>

namespace lakepipe::flow {

void Cluster::Task::Wake() {
  const std::scoped_lock lock(cluster_.mutex_);
  if (retired_ || std::exchange(wanted_, true) || running_) return;
  if (cluster_.IdleTooLong() && !cluster_.settings_.auto_resume) cluster_.settings_.suspended = true;
  // Time not used while idle is not saved up, or a flow that woke with a backlog would shut out the rest.
  account_.used = std::max(account_.used, cluster_.least_used_);
  cluster_.ready_.push_back(this);
  cluster_.work_available_.notify_all();
}

void Cluster::Task::Retire() {
  std::unique_lock lock(cluster_.mutex_);
  retired_ = true;
  cluster_.ready_.remove(this);
  cluster_.step_ended_.wait(lock, [&] { return !running_; });
}

bool Cluster::Task::is_queued() const {
  const std::scoped_lock lock(cluster_.mutex_);
  return wanted_ && !running_;
}

Cluster::~Cluster() {
  const std::scoped_lock lock(mutex_);
  closing_ = true;
  work_available_.notify_all();
}

void Cluster::Configure(const Settings& settings) {
  const std::scoped_lock lock(mutex_);
  settings_ = settings;
  last_active_ = SteadyClock::now();
  // Threads beyond a smaller size stay, asleep.
  while (std::ssize(threads_) < settings.threads)
    threads_.emplace_back(&Cluster::Work, this, static_cast<int>(threads_.size()));
  work_available_.notify_all();
}

int Cluster::threads() const {
  const std::scoped_lock lock(mutex_);
  return settings_.threads;
}

bool Cluster::is_held() const {
  const std::scoped_lock lock(mutex_);
  return settings_.suspended;
}

Cluster::Load Cluster::load() const {
  const std::scoped_lock lock(mutex_);
  return {settings_.suspended || IdleTooLong(), running_, static_cast<int>(ready_.size())};
}

bool Cluster::IdleTooLong() const {
  return settings_.auto_suspend.count() > 0 && running_ == 0 && ready_.empty() &&
         SteadyClock::now() - last_active_ > settings_.auto_suspend;
}

void Cluster::Work(int index) {
  std::unique_lock lock(mutex_);
  while (true) {
    work_available_.wait(lock, [&] {
      return closing_ || (!ready_.empty() && !settings_.suspended && index < settings_.threads);
    });
    if (closing_) return;
    const auto next =
        std::ranges::min_element(ready_, {}, [](const Task* task) { return task->account_.used; });
    Task& task = **next;
    ready_.erase(next);
    least_used_ = std::max(least_used_, task.account_.used);
    task.wanted_ = false;
    task.running_ = true;
    ++running_;

    lock.unlock();
    const auto start = SteadyClock::now();
    const bool more = task.step_();
    lock.lock();

    last_active_ = SteadyClock::now();
    task.account_.used += last_active_ - start;
    task.running_ = false;
    --running_;
    task.wanted_ |= more;
    if (task.wanted_ && !task.retired_) ready_.push_back(&task);
    step_ended_.notify_all();
    if (index >= settings_.threads) work_available_.notify_all();
  }
}

}  // namespace lakepipe::flow

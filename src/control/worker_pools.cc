#include "control/worker_pools.h"

#include <sched.h>

#include "base/error.h"

namespace lakepipe::control {
namespace {

int AvailableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace

void WorkerPools::Refresh() {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, Pool> pools;
  for (const auto& virtual_cluster : definitions_.List<store::VirtualCluster>()) {
    const flow::WorkerPool::Settings settings{
        virtual_cluster.threads > 0 ? virtual_cluster.threads : AvailableCores(), virtual_cluster.suspended,
        std::chrono::seconds(virtual_cluster.auto_suspend_seconds),
        // One node's idleness says nothing of the others', and would hold back only its partitions.
        virtual_cluster.auto_resume || is_in_cluster_};
    Pool& pool = pools[virtual_cluster.name.name] = pools_[virtual_cluster.name.name];
    if (!pool.threads) pool.threads = std::make_shared<flow::WorkerPool>(settings);
    const std::string definition = store::Definitions::Text(virtual_cluster);
    if (std::exchange(pool.definition, definition) != definition) pool.threads->Configure(settings);
  }
  pools_ = std::move(pools);
}

std::shared_ptr<flow::WorkerPool> WorkerPools::Named(const std::string& name) {
  // Another node may have just changed it.
  Refresh();
  const std::scoped_lock lock(mutex_);
  if (!pools_.contains(name)) throw Error(kNotFound, "virtual cluster {} does not exist", name);
  return pools_[name].threads;
}

query::SpareThreads WorkerPools::SpareThreadsOf(const std::string& name) {
  struct Borrowed {
    Borrowed(std::shared_ptr<flow::WorkerPool> from, std::function<bool()> step)
        : pool(std::move(from)), task(*pool, account, std::move(step)) {}

    std::shared_ptr<flow::WorkerPool> pool;
    flow::WorkerPool::Account account{.is_spare = true};
    flow::WorkerPool::Task task;
  };
  const std::scoped_lock lock(mutex_);
  if (!pools_.contains(name)) return {};
  const auto pool = pools_[name].threads;
  return {pool->threads(), [pool](std::function<bool()> step) -> std::function<void()> {
            return [borrowed = std::make_shared<Borrowed>(pool, std::move(step))] { borrowed->task.Wake(); };
          }};
}

std::map<std::string, store::PoolLoad> WorkerPools::Loads() {
  std::map<std::string, store::PoolLoad> loads;
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, pool] : pools_) {
    const flow::WorkerPool::Load load = pool.threads->load();
    loads[name] = {load.suspended, load.running, load.queued};
  }
  return loads;
}

}  // namespace lakepipe::control

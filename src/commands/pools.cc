#include "commands/pools.h"

#include <sched.h>

#include "base/error.h"

namespace lakepipe::commands {
namespace {

int AvailableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace

void Pools::Refresh() {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, Pool> pools;
  for (const auto& cluster : definitions_.List<store::Cluster>()) {
    const flow::Cluster::Settings settings{
        cluster.threads > 0 ? cluster.threads : AvailableCores(), cluster.suspended,
        std::chrono::seconds(cluster.auto_suspend_seconds),
        // One node's idleness says nothing of the others', and would hold back only its partitions.
        cluster.auto_resume || is_node_};
    Pool& pool = pools[cluster.name.name] = pools_[cluster.name.name];
    if (!pool.threads) pool.threads = std::make_shared<flow::Cluster>(settings);
    const std::string definition = store::Definitions::Text(cluster);
    if (std::exchange(pool.definition, definition) != definition) pool.threads->Configure(settings);
  }
  pools_ = std::move(pools);
}

std::shared_ptr<flow::Cluster> Pools::Named(const std::string& name) {
  // Another node may have just changed it.
  Refresh();
  const std::scoped_lock lock(mutex_);
  if (!pools_.contains(name)) throw Error(kNotFound, "virtual cluster {} does not exist", name);
  return pools_[name].threads;
}

std::map<std::string, store::Load> Pools::Loads() {
  std::map<std::string, store::Load> loads;
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, pool] : pools_) {
    const flow::Cluster::Load load = pool.threads->load();
    loads[name] = {load.suspended, load.running, load.queued};
  }
  return loads;
}

}  // namespace lakepipe::commands

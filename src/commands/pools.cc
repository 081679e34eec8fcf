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

void Pools::Configure(const store::Cluster& cluster) {
  const flow::Cluster::Settings settings{
      cluster.threads > 0 ? cluster.threads : AvailableCores(), cluster.suspended,
      std::chrono::seconds(cluster.auto_suspend_seconds), cluster.auto_resume};
  const std::scoped_lock lock(mutex_);
  auto& pool = clusters_[cluster.name.name];
  if (!pool) pool = std::make_shared<flow::Cluster>(settings);
  pool->Configure(settings);
}

void Pools::Forget(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  clusters_.erase(name);
}

std::shared_ptr<flow::Cluster> Pools::Named(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (!clusters_.contains(name)) throw Error(kNotFound, "virtual cluster {} does not exist", name);
  return clusters_[name];
}

}  // namespace lakepipe::commands

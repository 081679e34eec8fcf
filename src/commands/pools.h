#pragma once

#include "flow/cluster.h"
#include "store/definitions.h"

namespace lakepipe::commands {

// A thread pool for each virtual cluster. Thread-safe.
class Pools {
 public:
  void Configure(const store::Cluster& cluster);
  void Forget(const std::string& name);
  std::shared_ptr<flow::Cluster> Named(const std::string& name);

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<flow::Cluster>> clusters_;
};

}  // namespace lakepipe::commands

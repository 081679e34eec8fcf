#pragma once

#include "flow/cluster.h"
#include "store/definitions.h"
#include "store/nodes.h"

namespace lakepipe::commands {

// A thread pool for each virtual cluster. Thread-safe.
class Pools {
 public:
  Pools(store::Definitions& definitions, bool is_node) : definitions_(definitions), is_node_(is_node) {}

  // Takes in what has changed in the definitions.
  void Refresh();
  // Throws kNotFound.
  std::shared_ptr<flow::Cluster> Named(const std::string& name);
  std::map<std::string, store::Load> Loads();

 private:
  struct Pool {
    std::string definition;
    std::shared_ptr<flow::Cluster> threads;
  };

  store::Definitions& definitions_;
  bool is_node_;
  std::mutex mutex_;
  std::map<std::string, Pool> pools_;
};

}  // namespace lakepipe::commands

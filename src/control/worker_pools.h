#pragma once

#include "flow/workers/worker_pool.h"
#include "query/sources/parallel_scan.h"
#include "store/definitions.h"
#include "store/nodes.h"

namespace lakepipe::control {

// A thread pool for each virtual cluster. Thread-safe.
class WorkerPools {
 public:
  WorkerPools(store::Definitions& definitions, bool is_in_cluster)
      : definitions_(definitions), is_in_cluster_(is_in_cluster) {}

  // Takes in what has changed in the definitions.
  void Refresh();
  // Throws kNotFound.
  std::shared_ptr<flow::WorkerPool> Named(const std::string& name);
  // None if it does not exist.
  query::SpareThreads SpareThreadsOf(const std::string& name);
  std::map<std::string, store::PoolLoad> Loads();

 private:
  struct Pool {
    std::string definition;
    std::shared_ptr<flow::WorkerPool> threads;
  };

  store::Definitions& definitions_;
  bool is_in_cluster_;
  std::mutex mutex_;
  std::map<std::string, Pool> pools_;
};

}  // namespace lakepipe::control

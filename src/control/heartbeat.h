#pragma once

#include <atomic>

#include "control/node_registry.h"
#include "control/supervisor.h"
#include "control/worker_pools.h"
#include "store/jobs.h"

namespace lakepipe::control {

// A node's part in a cluster: a few times a second it says how it is doing, and takes in what the other
// nodes' statements have changed. On a lone server it does nothing. Thread-safe.
class Heartbeat {
 public:
  Heartbeat(store::Definitions& definitions, NodeRegistry& nodes, WorkerPools& pools, Supervisor& supervisor,
            store::JobHistory& jobs)
      : definitions_(definitions), nodes_(nodes), pools_(pools), supervisor_(supervisor), jobs_(jobs) {}
  ~Heartbeat() { Close(); }

  void Start();
  // Leaves the cluster. Close the supervisor first, or the others will not wait for its last commits.
  void Close();

 private:
  // On a thread of its own, since a catalog may take its time.
  struct StopCompletion {
    std::atomic<bool> is_over = false;
    std::jthread thread;
  };

  void Work();
  void Beat();
  void FollowDefinitions();
  void FollowRequests();
  void CompleteStops();
  void CompleteStop(const std::string& id);
  void ForgetGoneNodes();

  store::Definitions& definitions_;
  NodeRegistry& nodes_;
  WorkerPools& pools_;
  Supervisor& supervisor_;
  store::JobHistory& jobs_;

  // Only its thread uses these.
  std::string fingerprint_;
  std::map<std::string, std::string> versions_;  // A digest of each flow's definition, by its id.
  std::set<std::string> stopping_;
  std::map<std::string, StopCompletion> completions_;
  SteadyClock::time_point next_tidying_;

  std::mutex mutex_;
  std::condition_variable closing_;
  bool closed_ = false;
  std::thread thread_;
};

}  // namespace lakepipe::control

#pragma once

#include <condition_variable>
#include <future>

#include "commands/flow_plan.h"

namespace lakepipe::commands {

// A node's part in a cluster: a few times a second it says how it is doing, and takes in what the other
// nodes' statements have changed. On a lone server it does nothing. Thread-safe.
class Heartbeat {
 public:
  explicit Heartbeat(Context& context) : context_(context) {}
  ~Heartbeat() { Close(); }

  void Start();
  // Leaves the cluster.
  void Close();
  // Why the last beat failed, if it did.
  std::optional<Error> trouble() const;
  // The same, once the other nodes are about to take this one for gone.
  std::optional<Error> lasting_trouble() const;

 private:
  void Work();
  void Beat();
  void FollowDefinitions();
  void FollowWishes();
  void CompleteStops();

  Context& context_;
  // Only its thread uses these.
  std::string fingerprint_;
  std::map<std::string, FlowPlan> plans_;
  std::map<std::string, std::future<void>> fences_;
  SteadyClock::time_point next_tidying_;

  mutable std::mutex mutex_;
  std::condition_variable closing_;
  bool closed_ = false;
  std::optional<Error> trouble_;
  SteadyClock::time_point last_beat_ = SteadyClock::now();
  std::thread thread_;
};

}  // namespace lakepipe::commands

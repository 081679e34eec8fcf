#pragma once

#include <set>

#include "flow/flow.h"
#include "store/definitions.h"

namespace lakepipe::commands {

struct Context;

// Brings each pipeline's flow in line with its definition, without making anybody wait for it. Thread-safe,
// but the methods that change something need the definitions' lock.
class RunningPipelines {
 public:
  struct Status {
    flow::State state = flow::State::kCreated;
    std::string error;
    int workers = 0;
  };

  explicit RunningPipelines(Context& context) : context_(context) {}
  ~RunningPipelines() { Close(); }

  void StartAll();
  // Stops every flow with a checkpoint, for good.
  void Close();

  Status StatusOf(const store::Pipeline& pipeline);
  // Null unless it is active.
  std::shared_ptr<flow::Flow> FlowOf(const store::Pipeline& pipeline);
  // Records how its flow ended, if it has, then starts or stops one as the definition asks. Returns that.
  store::Pipeline Reconcile(const store::ObjectName& name);
  // Runs `change` on the definition between a checkpoint stop and the next start. It must store what it
  // changes.
  void WhileHalted(const store::ObjectName& name, const std::function<void(store::Pipeline&)>& change);
  // For one that is not active.
  void Forget(const store::Pipeline& pipeline);

 private:
  store::Pipeline Settle(const store::ObjectName& name);
  void Launch(const store::Pipeline& pipeline);
  void Watch();

  Context& context_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool closed_ = false;
  std::map<std::string, std::shared_ptr<flow::Flow>> flows_;  // By the pipeline's id.
  std::set<std::string> ended_;                               // Ids whose flows await Reconcile().
  std::thread watcher_;
};

}  // namespace lakepipe::commands

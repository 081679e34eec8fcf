#pragma once

#include "commands/flow_plan.h"
#include "flow/flow.h"
#include "store/nodes.h"

namespace lakepipe::commands {

// Keeps this node's flows in line with the definitions and with statements' wishes, and records how flows
// end. Flows are named by their definitions' ids. Thread-safe.
class Runner {
 public:
  // Holds a wish on every node for as long as it lives.
  class Wishing {
   public:
    Wishing(Runner& runner, store::Wish wish);
    Wishing(const Wishing&) = delete;
    Wishing& operator=(const Wishing&) = delete;
    ~Wishing();

   private:
    Runner& runner_;
    store::Wish wish_;
  };

  explicit Runner(Context& context) : context_(context) {}
  ~Runner() { Close(); }

  void Start();
  // Stops every flow with a checkpoint, for good.
  void Close();
  bool is_closed() const { return closed_; }

  // Call it after changing a definition. It does not wait for the flow, and tries again by itself.
  void Sync(const std::string& id) noexcept;
  // The same, on the runner's own thread.
  void SyncLater(const std::string& id);
  // Those on which a wish had a say last time, since nothing tells when a wish ends.
  void SyncWishedFor();
  // Runs `work` when every node has committed its batch in hand or is gone, and none can commit.
  void WhileHalted(const std::string& id, const std::function<void()>& work);
  // Ends all nodes' claims, so that one which only seemed gone cannot commit. Never fails.
  void Fence(const FlowPlan& plan);

  // By node. A flow counts as active until the definition shows how it ended.
  std::map<std::string, flow::Report> ReportsOf(const std::string& id);
  // Of all nodes together. Nothing if it is on none.
  std::optional<flow::Report> ReportOf(const std::string& id);
  // This node's, by flow.
  std::map<std::string, flow::Report> OwnReports();

 private:
  struct Entry;

  std::shared_ptr<Entry> Find(const std::string& id);
  bool IsWanted(const std::optional<FlowPlan>& plan, const store::Wish& wish) const;
  void SyncOrThrow(const std::string& id);
  void Launch(const FlowPlan& plan);
  void Work();

  Context& context_;
  std::atomic<bool> closed_ = false;
  std::mutex sync_mutex_;  // Held while flows are launched or put away.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::shared_ptr<Entry>> flows_;
  std::set<std::string> due_;
  std::set<std::string> wished_for_;
  std::thread thread_;
};

}  // namespace lakepipe::commands

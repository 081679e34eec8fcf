#pragma once

#include "control/node_registry.h"
#include "control/worker_pools.h"
#include "flow/spec.h"
#include "store/flow.h"

namespace lakepipe::control {

// All that the supervisor needs to know of catalogs and Kafka.
struct Planner {
  std::function<flow::Spec(const store::Flow&)> spec_of;        // Without a pool.
  std::function<iceberg::Table(const store::Flow&)> target_of;  // Throws kNotFound.
  std::function<void(const std::string& flow_id)> on_dropped;
};

// On all nodes together.
struct FlowStatus {
  flow::State state = flow::State::kCreated;
  std::string error;
  int workers = 0;
};

// Keeps this node's flows in line with the definitions and with statements' requests, and records how flows
// end. Flows are named by their definitions' ids. Thread-safe.
class Supervisor {
 public:
  // Holds a request on every node for as long as it lives.
  class HeldRequest {
   public:
    HeldRequest(Supervisor& supervisor, store::FlowRequest request);
    HeldRequest(const HeldRequest&) = delete;
    HeldRequest& operator=(const HeldRequest&) = delete;
    ~HeldRequest();

   private:
    Supervisor& supervisor_;
    store::FlowRequest request_;
  };

  // Once it is made, every node has committed its batch in hand or is gone, and none can commit until it
  // ends. That batch may have failed the flow, so read the definition again.
  class Halt {
   public:
    Halt(Supervisor& supervisor, const std::string& id);

   private:
    HeldRequest request_;
  };

  Supervisor(store::Definitions& definitions, NodeRegistry& nodes, WorkerPools& pools,
             const flow::Services& services, Planner planner)
      : definitions_(definitions),
        nodes_(nodes),
        pools_(pools),
        services_(services),
        planner_(std::move(planner)) {}
  ~Supervisor() { Close(); }

  void Start();
  // Stops every flow with a checkpoint, for good.
  void Close();
  bool is_closed() const { return closed_; }

  // Call it after changing a definition. It does not wait for the flow, and tries again by itself.
  void Sync(const std::string& id) noexcept;
  // The same, on the supervisor's own thread.
  void SyncLater(const std::string& id);
  // Those on which a request had a say last time, since nothing tells when a request ends.
  void SyncRequested();

  // Has every node commit its batch in hand, and then follow the definition from the table's position.
  void HaltBriefly(const std::string& id) { const Halt halt(*this, id); }
  // Ends all nodes' claims, so that one which only seemed gone cannot commit. Never fails.
  void Fence(const store::Flow& flow);
  // A crash may have come between a batch's commit and the delivery of its dead letters. Never fails.
  void DeliverLetters(const store::Flow& flow);

  FlowStatus StatusOf(const store::Flow& flow);
  int ThreadsFor(const store::Flow& flow) { return pools_.SpareThreadsOf(flow.policy.virtual_cluster).count; }
  // By node. A flow counts as active until the definition shows how it ended.
  std::map<std::string, flow::Report> ReportsOf(const std::string& id);
  // Of all nodes together. Nothing if it is on none.
  std::optional<flow::Report> ReportOf(const std::string& id);
  // This node's, by flow.
  std::map<std::string, flow::Report> OwnReports();

 private:
  struct Entry;

  std::shared_ptr<Entry> Find(const std::string& id);
  bool IsWanted(const std::optional<store::Flow>& flow, const store::FlowRequest& request) const;
  void SyncOrThrow(const std::string& id);
  void Retire(Entry& entry);
  void Launch(const store::Flow& flow);
  flow::NodeGroup NodeGroupOf(const store::Flow& flow);
  void RecordEnd(const store::Flow& flow, const std::optional<Error>& failure);
  void Work();

  store::Definitions& definitions_;
  NodeRegistry& nodes_;
  WorkerPools& pools_;
  flow::Services services_;
  Planner planner_;
  std::atomic<bool> closed_ = false;
  std::mutex sync_mutex_;  // Held while flows are launched or retired.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::shared_ptr<Entry>> flows_;
  std::set<std::string> due_;
  std::set<std::string> requested_;
  std::thread thread_;
};

}  // namespace lakepipe::control

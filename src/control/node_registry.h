#pragma once

#include "flow/report.h"
#include "store/nodes.h"

namespace lakepipe::control {

// What this node tells the others of its cluster, and what they tell it. A lone server has no others.
// Thread-safe.
class NodeRegistry {
 public:
  // A lone server has no `nodes`. This one serves `virtual_clusters`, or all if there are none.
  NodeRegistry(std::unique_ptr<store::Nodes> nodes, Strings virtual_clusters);

  bool is_in_cluster() const { return nodes_ != nullptr; }
  const std::string& own_id() const { return own_id_; }
  bool Serves(const std::string& virtual_cluster) const;
  void SetAddress(const std::string& address);

  // This one first.
  std::vector<store::Node> All();
  // Nothing if some node serves that virtual cluster.
  std::optional<Error> WhyUnserved(const std::string& virtual_cluster);

  // The others can see a request when Add() has returned.
  void Add(const store::FlowRequest& request);
  void Remove(const store::FlowRequest& request) noexcept;
  std::vector<store::FlowRequest> Requests();
  // All nodes' requests for that flow, as one.
  store::FlowRequest RequestFor(const std::string& flow);

  // The others' reports, by node.
  std::map<std::string, flow::Report> ReportsOf(const std::string& flow);

  // The rest is only for a cluster.
  // Says that this node is alive, and how each of its flows is doing.
  void Publish(std::map<std::string, store::PoolLoad> loads,
               const std::map<std::string, flow::Report>& reports);
  void Prune() { nodes_->Prune(); }
  void Leave() noexcept;

  // Notes how a heartbeat has ended.
  void NoteBeat(const std::optional<Error>& failure);
  // Why the last one failed, if it did.
  std::optional<Error> trouble() const;
  // The same, once the other nodes are about to take this one for gone.
  std::optional<Error> WhyCutOff() const;

 private:
  struct Published {
    std::string text;  // Without the memory, which always changes.
    int64_t memory_bytes = 0;
  };

  void PutSelf();

  std::unique_ptr<store::Nodes> nodes_;
  std::string own_id_;
  // Held while writing, so that an older version of this node cannot overtake a newer.
  std::mutex mutex_;
  store::Node self_;
  bool has_left_ = false;
  std::map<std::string, Published> published_;
  SteadyClock::time_point next_beat_;

  // Apart, so that asking does not wait for a write that hangs.
  mutable std::mutex trouble_mutex_;
  std::optional<Error> trouble_;
  SteadyClock::time_point last_good_beat_ = SteadyClock::now();
};

}  // namespace lakepipe::control

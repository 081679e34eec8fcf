#pragma once

#include "commands/settings.h"
#include "flow/report.h"
#include "store/nodes.h"

namespace lakepipe::commands {

// What this node tells the others of its cluster, and what they tell it. A lone server has no others.
// Thread-safe.
class Peers {
 public:
  Peers(Database& state, const ServiceSettings& settings);

  bool is_cluster() const { return nodes_.has_value(); }
  const std::string& own_id() const { return own_id_; }
  bool Serves(const std::string& cluster) const;
  void SetAddress(const std::string& address);

  // This one first.
  std::vector<store::Node> All();
  // Nothing if some node serves that virtual cluster.
  std::optional<Error> WhyUnserved(const std::string& cluster);

  // The others can see a wish when Add() has returned.
  void Add(const store::Wish& wish);
  void Remove(const store::Wish& wish) noexcept;
  std::vector<store::Wish> Wishes();
  // All nodes' wishes for that flow, as one.
  store::Wish WishFor(const std::string& flow);

  // The others' reports, by node.
  std::map<std::string, flow::Report> ReportsOf(const std::string& flow);

  // The rest is only for a cluster.
  // Says that this node is alive, and how each of its flows is doing.
  void Publish(std::map<std::string, store::Load> loads, const std::map<std::string, flow::Report>& reports);
  void Prune() { nodes_->Prune(); }
  void Leave() noexcept;

 private:
  struct Published {
    std::string text;  // Without the memory, which always changes.
    int64_t memory_bytes = 0;
  };

  void PutSelf();

  std::optional<store::Nodes> nodes_;
  std::string own_id_;
  // Held while writing, so that an older version of this node cannot overtake a newer.
  std::mutex mutex_;
  store::Node self_;
  bool has_left_ = false;
  std::map<std::string, Published> published_;
  SteadyClock::time_point next_beat_;
};

}  // namespace lakepipe::commands

#pragma once

#include <algorithm>

#include "base/database.h"
#include "base/text.h"
#include "kafka/broker.h"

namespace lakepipe::store {

// What a running statement asks of a flow, on every node. It lapses with the node that made it.
struct Wish {
  std::string flow;
  bool halts = false;
  bool resumes = false;  // Even if it is paused.
  kafka::Offsets ends;   // To commit as soon as it has read up to them.

  bool operator==(const Wish&) const = default;
};

// Of one virtual cluster.
struct Load {
  bool suspended = false;
  int running = 0;
  int queued = 0;
};

struct Node {
  std::string id;
  std::string host;
  std::string address;
  std::string version;
  int64_t started_ms = 0;
  int64_t seen_ms = 0;
  Strings clusters;  // The virtual clusters that it serves. None means all.
  std::map<std::string, Load> loads;
  std::vector<Wish> wishes;

  bool Serves(const std::string& cluster) const {
    return clusters.empty() || std::ranges::contains(clusters, cluster);
  }
};

// Where the nodes of a cluster tell each other what they are doing. A node that falls silent is gone, by the
// database's clock, and is left out of every answer. Only for a shared database. Thread-safe.
class Nodes {
 public:
  static constexpr std::chrono::seconds kGoneAfter{12};

  explicit Nodes(Database& state);

  // Says that it is alive. True if the database did not know it, and so has none of its reports.
  bool Put(const Node& node);
  void Remove(const std::string& node);
  std::vector<Node> OtherThan(const std::string& node);
  // Forgets those that are long gone.
  void Prune();

  // By flow. An empty one is removed.
  void PutReports(const std::string& node, const std::map<std::string, std::string>& reports);
  // By node.
  std::map<std::string, std::string> ReportsOf(const std::string& flow, const std::string& except_node);

 private:
  Database& database_;
};

}  // namespace lakepipe::store

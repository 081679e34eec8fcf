#pragma once

#include <algorithm>

#include "base/text.h"
#include "db/database.h"
#include "kafka/broker.h"

namespace lakepipe::store {

// What a running statement asks of a flow, on every node. It lapses with the node that made it.
struct FlowRequest {
  std::string flow;
  bool halts = false;
  bool resumes = false;         // Even if it is paused.
  kafka::Offsets commit_up_to;  // To commit as soon as it has read up to them.

  bool operator==(const FlowRequest&) const = default;
};

// Of one virtual cluster.
struct PoolLoad {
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
  Strings virtual_clusters;  // Those that it serves. None means all.
  std::map<std::string, PoolLoad> loads;
  std::vector<FlowRequest> requests;

  bool Serves(const std::string& virtual_cluster) const {
    return virtual_clusters.empty() || std::ranges::contains(virtual_clusters, virtual_cluster);
  }
};

// Where the nodes of a cluster tell each other what they are doing. A node that falls silent is gone, by one
// clock for all, and is left out of every answer. Thread-safe. Failures are kStorage.
class Nodes {
 public:
  static constexpr std::chrono::seconds kGoneAfter{12};

  virtual ~Nodes() = default;

  // Says that it is alive. True if it was not known, and so has no reports.
  virtual bool Put(const Node& node) = 0;
  virtual void Remove(const std::string& node) = 0;
  virtual std::vector<Node> OtherThan(const std::string& node) = 0;
  // Forgets those that are long gone.
  virtual void Prune() = 0;

  // By flow. An empty one is removed.
  virtual void PutReports(const std::string& node, const std::map<std::string, std::string>& reports) = 0;
  // By node.
  virtual std::map<std::string, std::string> ReportsOf(const std::string& flow,
                                                       const std::string& except_node) = 0;
};

// In a shared database, and by its clock.
std::unique_ptr<Nodes> NewPostgresNodes(Database& state);

}  // namespace lakepipe::store

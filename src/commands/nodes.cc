// SHOW NODES.

#include <nlohmann/json.hpp>

#include "commands/statements.h"

namespace lakepipe::commands {

ResolvedTable ShowNodes(Invocation& call, const sql::Show& show) {
  Context& context = call.context;
  std::map<std::string, Json> partitions;  // By node.
  std::map<std::string, int64_t> counts;
  for (const FlowPlan& plan : AllPlans(context)) {
    for (const auto& [node, report] : context.runner.ReportsOf(plan.id)) {
      if (report.partitions.empty()) continue;
      partitions[node][fmt::format("{} {}", plan.kind, plan.name.ToString())] = report.partitions;
      counts[node] += std::ssize(report.partitions);
    }
  }
  std::vector<store::Node> nodes = context.peers.All();
  std::ranges::sort(nodes, {}, [](const store::Node& node) { return std::tie(node.started_ms, node.id); });
  std::vector<Row> rows;
  for (const store::Node& node : nodes) {
    if (!IsListed(call, show, {"", node.host}) && !IsListed(call, show, {"", node.id})) continue;
    Strings clusters;
    for (const std::string& name : node.clusters) clusters.push_back(ClusterDisplayName(name));
    rows.push_back({node.id, node.host, node.address, node.version,
                    clusters.empty() ? "*" : Join(clusters, ","), node.started_ms * 1000, node.seen_ms * 1000,
                    counts[node.id], partitions.contains(node.id) ? partitions[node.id].dump() : "{}"});
  }
  return query::RowsTable({{"node_id", Type::kString},
                           {"host", Type::kString},
                           {"address", Type::kString},
                           {"version", Type::kString},
                           {"vclusters", Type::kString},
                           {"started_at", Type::kTimestamp},
                           {"last_seen_at", Type::kTimestamp},
                           {"partition_count", Type::kBigInt},
                           {"partitions", Type::kString}},
                          std::move(rows));
}

}  // namespace lakepipe::commands

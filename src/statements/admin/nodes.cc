#include "statements/admin/nodes.h"

#include <nlohmann/json.hpp>

#include "query/sources/sources.h"
#include "statements/core/results.h"

namespace lakepipe::statements {

ResolvedTable ShowNodes(Invocation& call, const sql::Show& show) {
  Context& context = call.context;
  std::map<std::string, Json> partitions;  // By node.
  std::map<std::string, int64_t> counts;
  for (const store::Flow& flow : context.definitions.List<store::Flow>()) {
    for (const auto& [node, report] : context.supervisor.ReportsOf(flow.id)) {
      if (report.partitions.empty()) continue;
      partitions[node][flow.Label()] = report.partitions;
      counts[node] += std::ssize(report.partitions);
    }
  }
  std::vector<store::Node> nodes = context.nodes.All();
  std::ranges::sort(nodes, {}, [](const store::Node& node) { return std::tie(node.started_ms, node.id); });
  std::vector<Row> rows;
  for (const store::Node& node : nodes) {
    if (!IsListed(call, show, {"", node.host}) && !IsListed(call, show, {"", node.id})) continue;
    Strings served;
    for (const std::string& name : node.virtual_clusters) served.push_back(store::VirtualClusterName(name));
    rows.push_back({node.id, node.host, node.address, node.version, served.empty() ? "*" : Join(served, ","),
                    node.started_ms * 1000, node.seen_ms * 1000, counts[node.id],
                    partitions.contains(node.id) ? partitions[node.id].dump() : "{}"});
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

}  // namespace lakepipe::statements

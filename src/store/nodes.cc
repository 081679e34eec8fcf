#include "store/nodes.h"

#include <nlohmann/json.hpp>

#include "base/json.h"

namespace lakepipe::store {

// These names are the stored format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(FlowRequest, flow, halts, resumes, commit_up_to)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(PoolLoad, suspended, running, queued)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Node, id, host, address, version, started_ms, seen_ms,
                                                virtual_clusters, loads, requests)

namespace {

class PostgresNodes final : public Nodes {
 public:
  explicit PostgresNodes(Database& state) : database_(state) {
    database_.Migrate("nodes", {R"(
      CREATE TABLE nodes (id TEXT PRIMARY KEY, seen_at TIMESTAMPTZ NOT NULL, body TEXT NOT NULL);
      CREATE TABLE node_flows (
        flow TEXT NOT NULL, node TEXT NOT NULL REFERENCES nodes ON DELETE CASCADE, body TEXT NOT NULL,
        PRIMARY KEY (flow, node));)"});
  }

  bool Put(const Node& node) override {
    const Row row = {node.id, Json(node).dump(-1, ' ', false, Json::error_handler_t::replace)};
    return database_.Execute("UPDATE nodes SET seen_at = now(), body = ?2 WHERE id = ?1", row) == 0 &&
           database_.Execute("INSERT INTO nodes VALUES (?, now(), ?)", row) == 1;
  }

  void Remove(const std::string& node) override {
    database_.Execute("DELETE FROM nodes WHERE id = ?", {node});
  }

  std::vector<Node> OtherThan(const std::string& node) override {
    std::vector<Node> nodes;
    for (const Row& row : database_.Query("SELECT body FROM nodes WHERE id <> ? AND seen_at > now() - "
                                          "make_interval(secs => ?) ORDER BY id",
                                          {node, kGoneAfter.count()}))
      nodes.push_back(Json::parse(std::get<std::string>(row[0])));
    return nodes;
  }

  void Prune() override { database_.Execute("DELETE FROM nodes WHERE seen_at < now() - interval '1 hour'"); }

  void PutReports(const std::string& node, const std::map<std::string, std::string>& reports) override {
    if (reports.empty()) return;
    database_.Transaction([&] {
      for (const auto& [flow, body] : reports) {
        if (body.empty()) {
          database_.Execute("DELETE FROM node_flows WHERE flow = ? AND node = ?", {flow, node});
        } else {
          database_.Execute(
              "INSERT INTO node_flows VALUES (?, ?, ?) ON CONFLICT (flow, node) DO UPDATE SET body = "
              "excluded.body",
              {flow, node, body});
        }
      }
    });
  }

  std::map<std::string, std::string> ReportsOf(const std::string& flow,
                                               const std::string& except_node) override {
    std::map<std::string, std::string> reports;
    for (const Row& row :
         database_.Query("SELECT node, node_flows.body FROM node_flows JOIN nodes ON node = id "
                         "WHERE flow = ? AND node <> ? AND seen_at > now() - make_interval(secs => ?)",
                         {flow, except_node, kGoneAfter.count()}))
      reports[std::get<std::string>(row[0])] = std::get<std::string>(row[1]);
    return reports;
  }

 private:
  Database& database_;
};

}  // namespace

std::unique_ptr<Nodes> NewPostgresNodes(Database& state) { return std::make_unique<PostgresNodes>(state); }

}  // namespace lakepipe::store

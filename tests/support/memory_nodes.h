#pragma once

#include <functional>
#include <mutex>

#include "base/clock.h"
#include "store/nodes.h"

namespace lakepipe {

// What a cluster's database knows of its nodes.
struct NodeTable {
  struct Entry {
    store::Node node;
    SteadyClock::time_point seen_at;
    std::map<std::string, std::string> reports;

    bool is_alive() const { return SteadyClock::now() - seen_at < store::Nodes::kGoneAfter; }
  };

  std::mutex mutex;
  std::map<std::string, Entry> entries;
};

// One node's connection to that. `before_call` throws to make a call fail.
class MemoryNodes final : public store::Nodes {
 public:
  MemoryNodes(NodeTable& table, std::function<void()> before_call)
      : table_(table), before_call_(std::move(before_call)) {}

  bool Put(const store::Node& node) override {
    const auto lock = Connect();
    const auto [entry, is_new] = table_.entries.try_emplace(node.id);
    entry->second.node = node;
    entry->second.seen_at = SteadyClock::now();
    return is_new;
  }

  void Remove(const std::string& node) override {
    const auto lock = Connect();
    table_.entries.erase(node);
  }

  std::vector<store::Node> OtherThan(const std::string& node) override {
    const auto lock = Connect();
    std::vector<store::Node> others;
    for (const auto& [id, entry] : table_.entries) {
      if (id != node && entry.is_alive()) others.push_back(entry.node);
    }
    return others;
  }

  void Prune() override {
    const auto lock = Connect();
    std::erase_if(table_.entries, [](const auto& entry) {
      return SteadyClock::now() - entry.second.seen_at > std::chrono::hours(1);
    });
  }

  void PutReports(const std::string& node, const std::map<std::string, std::string>& reports) override {
    if (reports.empty()) return;
    const auto lock = Connect();
    for (const auto& [flow, text] : reports) table_.entries.at(node).reports[flow] = text;
    std::erase_if(table_.entries.at(node).reports, [](const auto& report) { return report.second.empty(); });
  }

  std::map<std::string, std::string> ReportsOf(const std::string& flow,
                                               const std::string& except_node) override {
    const auto lock = Connect();
    std::map<std::string, std::string> reports;
    for (const auto& [id, entry] : table_.entries) {
      if (id != except_node && entry.is_alive() && entry.reports.contains(flow))
        reports[id] = entry.reports.at(flow);
    }
    return reports;
  }

 private:
  std::unique_lock<std::mutex> Connect() {
    before_call_();
    return std::unique_lock(table_.mutex);
  }

  NodeTable& table_;
  std::function<void()> before_call_;
};

}  // namespace lakepipe

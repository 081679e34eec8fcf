#include "maintenance/expire.h"

#include "base/clock.h"
#include "base/error.h"
#include "flow/position/lineage.h"
#include "flow/position/position_commit.h"
#include "flow/position/position_format.h"

namespace lakepipe::maintenance {
namespace {

// What must be written down before an expiry removes the snapshots that show it.
struct AtRisk {
  Strings keys;  // Of positions that were rolled back, or that no remaining snapshot would have written.
  iceberg::Properties loss_marks;
};

bool KeepsWriter(const iceberg::Table& table, const std::string& key, const std::set<int64_t>& removed) {
  bool keeps = false;
  table.metadata->VisitAncestors([&](const iceberg::Snapshot& snapshot) {
    if (removed.contains(snapshot.id)) return false;
    keeps = flow::WritesPosition(snapshot, key);
    return !keeps;
  });
  return keeps;
}

AtRisk FindAtRisk(const iceberg::Table& table, const iceberg::TableUpdate& expiry) {
  const std::set<int64_t> removed(expiry.removed_snapshots.begin(), expiry.removed_snapshots.end());
  AtRisk at_risk;
  for (const std::string& key : flow::PositionKeys(table)) {
    try {
      if (flow::RequirePosition(table, key).lineage.rolled_back || !KeepsWriter(table, key, removed))
        at_risk.keys.push_back(key);
    } catch (const Error& error) {
      if (error.code() != kDataLoss) throw;
      if (!flow::IsUnproven(table, key)) flow::MarkLost(at_risk.loss_marks, table, key);
    }
  }
  return at_risk;
}

// Main's newest snapshots, down to the last that wrote each of these positions.
void SpareWriters(const iceberg::Table& table, Strings keys, iceberg::TableUpdate& expiry) {
  table.metadata->VisitAncestors([&](const iceberg::Snapshot& snapshot) {
    if (keys.empty()) return false;
    std::erase(expiry.removed_snapshots, snapshot.id);
    std::erase_if(keys, [&](const std::string& key) { return flow::WritesPosition(snapshot, key); });
    return true;
  });
}

}  // namespace

Expired Expire(const iceberg::Table& table, const iceberg::Retention& retention, size_t least) {
  const auto plan = iceberg::PlanExpiry(*table.metadata, retention, NowMillis());
  if (plan.removed_snapshots.size() < least && plan.removed_references.empty()) return {};
  if (const Strings keys = FindAtRisk(table, plan).keys; !keys.empty()) flow::Restate(table, keys);

  iceberg::Table before;
  Expired expired;
  const iceberg::Table after = table.catalog->Update(table, [&](const iceberg::Table& head) {
    before = head;
    iceberg::TableUpdate update = iceberg::PlanExpiry(*head.metadata, retention, NowMillis());
    AtRisk at_risk = FindAtRisk(head, update);
    for (const std::string& key : at_risk.keys) {
      if (flow::RequirePosition(head, key).lineage.rolled_back)
        throw Error(kFenced, "table {} was rolled back meanwhile", head.name.ToString()).Hint("Run it again");
    }
    SpareWriters(head, at_risk.keys, update);
    update.properties = std::move(at_risk.loss_marks);
    expired.snapshots = std::ssize(update.removed_snapshots);
    return update;
  });
  expired.garbage = iceberg::FindGarbage(before, after);
  return expired;
}

}  // namespace lakepipe::maintenance

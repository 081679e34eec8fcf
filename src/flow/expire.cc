#include "flow/expire.h"

#include "base/clock.h"
#include "base/error.h"
#include "flow/start.h"

namespace lakepipe::flow {
namespace {

// Once the snapshots that show a rollback or a replacement are gone, the property alone would be believed,
// and records would be skipped. So what they show is written down first.
iceberg::Properties SecurePositions(const iceberg::Table& table,
                                    const std::function<void(const std::string& key)>& on_rollback) {
  iceberg::Properties marks;
  for (const std::string& key : PositionKeys(table)) {
    bool rolled_back = false;
    try {
      rolled_back = RequirePosition(table, key).rolled_back;
    } catch (const Error& error) {
      if (error.code() != kDataLoss) throw;
      MarkLost(marks, table, key);
    }
    if (rolled_back) on_rollback(key);
  }
  return marks;
}

}  // namespace

Expired Expire(const iceberg::Table& table, const iceberg::Retention& retention, size_t least) {
  if (const auto plan = iceberg::PlanExpiry(*table.metadata, retention, NowMillis());
      plan.removed_snapshots.size() < least && plan.removed_references.empty())
    return {};
  SecurePositions(table, [&](const std::string& key) { FenceOthers(table, key); });

  iceberg::Table before;
  Expired expired;
  const iceberg::Table after = table.catalog->Update(table, [&](const iceberg::Table& head) {
    before = head;
    iceberg::TableUpdate update = iceberg::PlanExpiry(*head.metadata, retention, NowMillis());
    update.properties = SecurePositions(head, [&](const std::string&) {
      throw Error(kFenced, "table {} was rolled back meanwhile", head.name.ToString()).Hint("Run it again");
    });
    expired.snapshots = std::ssize(update.removed_snapshots);
    return update;
  });
  expired.garbage = iceberg::FindGarbage(before, after);
  return expired;
}

}  // namespace lakepipe::flow

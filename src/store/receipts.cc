#include "store/receipts.h"

#include "base/clock.h"
#include "base/limits.h"

namespace lakepipe::store {

int64_t OldestReceiptMillis() { return NowMillis() - Millis(limits::kReceiptRetention).count(); }

std::optional<Receipt> Receipts::Find(const Identity& identity) {
  const auto rows = database_.Query(
      "SELECT id, digest, note, outcome, created_ms FROM receipts WHERE user_name = ? AND session_id = ? AND "
      "operation_id = ?",
      {identity.user, identity.session_id, identity.operation_id});
  if (rows.empty()) return std::nullopt;
  const auto text = [&](size_t column) { return std::get<std::string>(rows[0][column]); };
  return Receipt{identity, text(0), text(1), text(2), text(3), std::get<int64_t>(rows[0][4])};
}

bool Receipts::IsSettled(const std::string& id) {
  return !database_.Query("SELECT 1 FROM receipts WHERE id = ? AND outcome != ''", {id}).empty();
}

void Receipts::Put(const Receipt& receipt) {
  const auto& [user, session_id, operation_id] = receipt.identity;
  database_.Execute("DELETE FROM receipts WHERE created_ms < ?", {OldestReceiptMillis()});
  database_.Execute(
      "INSERT INTO receipts VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (user_name, session_id, "
      "operation_id) "
      "DO UPDATE SET note = excluded.note, outcome = excluded.outcome",
      {user, session_id, operation_id, receipt.id, receipt.digest, receipt.note, receipt.outcome,
       receipt.created_ms});
}

}  // namespace lakepipe::store

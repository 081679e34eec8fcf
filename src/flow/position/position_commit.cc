#include "flow/position/position_commit.h"

#include "base/error.h"
#include "flow/position/lineage.h"
#include "flow/position/position_format.h"

namespace lakepipe::flow {

Position& PositionChange::Continue(const std::string& key) {
  Position position = RequirePosition(head_, key);
  if (position.lineage.rolled_back) throw Error(kFenced, "table {} was rolled back", head_.name.ToString());
  return positions_[key] = std::move(position);
}

Position& PositionChange::TakeOver(const std::string& key) {
  return Replace(key, RequirePosition(head_, key));
}

Position& PositionChange::Restate(const std::string& key) {
  Position position = RequirePosition(head_, key);
  if (position.lineage.rolled_back) return Replace(key, std::move(position));
  return positions_[key] = std::move(position);
}

Position& PositionChange::Replace(const std::string& key, Position position) {
  // A rollback brings an older epoch back, so the next follows the last that was ever written.
  const Epoch last = LastWrittenPosition(head_, key).value_or(Position()).owner.epoch;
  position.owner.epoch = Epoch{std::to_underlying(last) + 1};
  position.owner.claims.clear();
  return positions_[key] = std::move(position);
}

Committed CommitPositions(const iceberg::Table& table, Action action,
                          const std::vector<iceberg::DataFile>& files,
                          const std::function<void(PositionChange&)>& change) {
  Committed committed;
  const auto annotate = [&](const iceberg::Table& head, iceberg::SequenceNumber sequence_number) {
    PositionChange attempt(head, sequence_number);
    change(attempt);
    AddAction(attempt.annotations().summary, action);
    committed.positions = std::move(attempt.positions());
    for (auto& [key, position] : committed.positions) {
      position.lineage = Lineage{files.empty() ? position.lineage.rows_sequence_number : sequence_number};
      WritePosition(attempt.annotations(), key, position, sequence_number);
    }
    return std::move(attempt.annotations());
  };
  committed.table = iceberg::Append(table, files, annotate);
  return committed;
}

Position FenceOthers(const iceberg::Table& table, const std::string& key) {
  return CommitPositions(table, Action::kFence, {}, [&](PositionChange& change) { change.TakeOver(key); })
      .positions.at(key);
}

void Restate(const iceberg::Table& table, const Strings& keys, const std::string& flow) {
  CommitPositions(table, Action::kRestate, {}, [&](PositionChange& change) {
    for (const std::string& key : keys) {
      Position& position = change.Restate(key);
      if (!flow.empty()) position.owner.flow = flow;
    }
  });
}

}  // namespace lakepipe::flow

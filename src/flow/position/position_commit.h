#pragma once

#include "base/text.h"
#include "flow/position/ledger.h"
#include "iceberg/write/append.h"

// The one way to change positions: read them from the head, check them, and write them in the snapshot that
// adds the rows.
namespace lakepipe::flow {

// One attempt at such a commit. Each position that is asked for is written as it is afterwards.
class PositionChange {
 public:
  PositionChange(const iceberg::Table& head, iceberg::SequenceNumber sequence_number)
      : head_(head), sequence_number_(sequence_number) {}

  const iceberg::Table& head() const { return head_; }
  iceberg::SequenceNumber sequence_number() const { return sequence_number_; }
  // For the rest of the ledger line, and for a receipt.
  iceberg::Annotations& annotations() { return annotations_; }

  // These three throw kDataLoss if the table has lost the position.

  // Under its epoch. Throws kFenced if the table has been rolled back.
  Position& Continue(const std::string& key);
  // Under a new epoch, so that nobody who is still reading can commit.
  Position& TakeOver(const std::string& key);
  // Under a new epoch only if the table has been rolled back.
  Position& Restate(const std::string& key);

  // The same for all that have not been asked for, and are not lost.
  void RestateAll();
  // Under a new epoch, in place of whatever the table has.
  Position& Replace(const std::string& key, Position position);

  std::map<std::string, Position>& positions() { return positions_; }

  // What the snapshot is to record. Call it once, and last.
  iceberg::Annotations Finish(Action action, bool adds_rows);

 private:
  const iceberg::Table& head_;
  iceberg::SequenceNumber sequence_number_;
  iceberg::Annotations annotations_;
  std::map<std::string, Position> positions_;  // By key.
};

struct Committed {
  iceberg::Table table;
  std::map<std::string, Position> positions;  // By key.
};

// Adds `files`, if there are any, in one snapshot with what `change` makes of the positions. `change` runs
// again after each conflict. If it throws, nothing has landed. After any other exception the commit may have.
Committed CommitPositions(const iceberg::Table& table, Action action,
                          const std::vector<iceberg::DataFile>& files,
                          const std::function<void(PositionChange&)>& change);

// Enters a statement's change of rows in the ledger line and in every position that the table has, so that an
// audit can tell it from a loss. No offset moves. `removes_files` says whether data files leave the table.
void AccountFor(PositionChange& change, const RowCounts& rows, bool removes_files);
// For when the same records would give other values from now on: a deep audit starts here.
void RestartComparison(PositionChange& change);
void RestartComparison(const iceberg::Table& table);

// Raises the epoch, so that nobody who is still reading can commit, and returns the final position.
Position FenceOthers(const iceberg::Table& table, const std::string& key);
// Writes positions again as they stand, so that a new snapshot shows them. It fences a flow only after a
// rollback. `flow`, if given, becomes their owner's name.
void Restate(const iceberg::Table& table, const Strings& keys, const std::string& flow = "");

}  // namespace lakepipe::flow

#pragma once

#include "iceberg/write/row_delta.h"
#include "keys/unsent_values.h"

namespace lakepipe::keys {

// What a batch's changes have come to.
struct Outcome {
  int64_t inserted = 0;
  int64_t updated = 0;
  int64_t deleted = 0;
  int64_t dropped = 0;  // Duplicates, and changes older than their row.
  bool adds_files = false;
  bool removes_files = false;

  struct Rejection {
    Origin origin;
    std::string reason;
  };
  // Partial rows that could not be completed. They count as letters of this time.
  std::vector<Rejection> rejected;
  int64_t rejected_at = 0;
  std::optional<Origin> unordered;  // One of those records that has met a row.
  std::vector<Change> superseded;   // Letters.
  RunPointer open_letters;          // The others that have a key.
};

// Holds changes against one version of their table, and writes the files that follow from that.
// Not thread-safe.
class Settlement {
 public:
  // With `copies`, rows that lose are taken out of the batch's files, so that those need no deletes.
  Settlement(const Meeting& meeting, const iceberg::Table& head, const Spill& spill, MemoryBudget& memory,
             bool copies, const UnsentValues::Gaps& gaps = {});

  const Outcome& outcome() const { return outcome_; }
  // If there are any, it has to be discarded, and made again with them.
  const UnsentValues::Gaps& new_gaps() const { return new_gaps_; }
  // They must be remembered before the commit.
  const std::vector<DeletedKeys::Entry>& deleted_keys() const { return deleted_keys_; }
  const KeyIndex::Deletions& deletions() const { return deletions_; }
  iceberg::FileChange Against(const std::vector<iceberg::ScanFile>& head) const;

  // Removes the files that it wrote, if it certainly was not committed.
  void Discard();
  // Removes those that the commit has left out, once it has landed.
  void DiscardUnused();

 private:
  void SettleKey(KeyWalk& walk, const UnsentValues& unsent, RunWriter& open_letters);
  void Count(KeyFold::Effect effect);
  void Lose(const Change* change);
  void Supersede(std::string_view stamp);
  void KeepOpen(const UnsentValues& unsent, RunWriter& open_letters);
  void WriteStoredDeletes();
  void WriteOwnDeletes();

  const Meeting& meeting_;
  Outcome outcome_;
  UnsentValues::Gaps new_gaps_;
  std::vector<DeletedKeys::Entry> deleted_keys_;
  std::vector<uint32_t> winning_partials_;
  std::vector<const StampedChange*>
      unsettled_;  // Of the key in hand: letters, and rows that are to become ones.

  std::map<int, iceberg::Positions> lost_stored_;  // By the file's index.
  KeyIndex::Deletions deletions_;
  iceberg::RowDelta stored_;

  std::vector<iceberg::ScanFile> own_files_;  // The batch's, and then those of completed rows.
  std::map<int, iceberg::Positions> lost_own_;
  bool copies_;
  iceberg::RowDelta marked_;
  iceberg::RowDelta copied_;
};

}  // namespace lakepipe::keys

#include "keys/settlement.h"

#include "base/clock.h"
#include "base/error.h"
#include "iceberg/io/file_io.h"

namespace lakepipe::keys {

using Mode = iceberg::RowDelta::Mode;

Settlement::Settlement(const Meeting& meeting, const iceberg::Table& head, const Spill& spill,
                       MemoryBudget& memory, bool copies, const UnsentValues::Gaps& gaps)
    : meeting_(meeting),
      outcome_{.rejected_at = NowMicros()},
      stored_(head, Mode::kMergeOnRead, memory),
      copies_(copies),
      marked_(head, Mode::kMergeOnRead, memory),
      copied_(head, Mode::kCopyOnWrite, memory) {
  const UnsentValues unsent(meeting, gaps);
  RunWriter open_letters(sizeof(Change) + meeting.key.stamp_bytes(), {spill.folder, spill.after_bytes / 16});
  for (KeyWalk walk(meeting); walk.Next();) SettleKey(walk, unsent, open_letters);
  outcome_.open_letters = open_letters.Finish();

  for (const iceberg::DataFile& file : meeting.changes.files) own_files_.push_back({file});
  UnsentValues::Written completed = unsent.Write(winning_partials_, memory);
  new_gaps_ = std::move(completed.gaps);
  for (const auto& [file, rows] : completed.unwanted)
    lost_own_[static_cast<int>(own_files_.size()) + file] = rows;
  for (iceberg::DataFile& file : completed.files) own_files_.push_back({std::move(file)});
  std::ranges::move(completed.departures, std::back_inserter(deleted_keys_));
  WriteStoredDeletes();
  WriteOwnDeletes();
  const iceberg::FileChange change = Against(meeting.index.rows.files());
  outcome_.adds_files =
      std::ranges::contains(change.added, iceberg::DataFile::kData, &iceberg::DataFile::content);
  outcome_.removes_files =
      std::ranges::contains(change.removed, iceberg::DataFile::kData, &iceberg::DataFile::content);
}

void Settlement::Count(KeyFold::Effect effect) {
  switch (effect) {
    case KeyFold::Effect::kDropped: ++outcome_.dropped; break;
    case KeyFold::Effect::kInserted: ++outcome_.inserted; break;
    case KeyFold::Effect::kUpdated: ++outcome_.updated; break;
    case KeyFold::Effect::kDeleted: ++outcome_.deleted; break;
    case KeyFold::Effect::kNone: break;
  }
}

void Settlement::Lose(const Change* change) {
  if (change != nullptr && change->kind == Change::kRow)
    lost_own_[static_cast<int>(change->place.file)].Add(change->place.position);
}

void Settlement::SettleKey(KeyWalk& walk, const UnsentValues& unsent, RunWriter& open_letters) {
  KeyFold fold = walk.Begin();
  const auto pass_truncate = [&](int64_t offset) {
    if (!fold.PassesTruncate(offset)) return;
    Lose(fold.winner());
    Count(fold.Truncate());
    Supersede({});
  };
  for (const StampedChange& change : walk.changes()) {
    pass_truncate(change.origin.offset);
    const bool is_incomplete =
        change.kind == Change::kPartial && fold.Admits(change) && !unsent.AreFound(change.place.file);
    if (change.kind == Change::kLetter || is_incomplete) {
      unsettled_.push_back(&change);
      continue;
    }
    if ((!walk.stored().empty() || meeting_.changes.follows_deletes) &&
        meeting_.changes.unordered.contains({change.origin.partition, change.origin.offset}))
      outcome_.unordered = change.origin;
    const Change* before = fold.winner();
    const KeyFold::Effect effect = fold.Apply(change);
    Count(effect);
    Lose(effect == KeyFold::Effect::kDropped ? &change : before);
    if (effect != KeyFold::Effect::kDropped)
      Supersede(change.deletes() && IsNullStamp(change.stamp) ? "" : change.stamp);
  }
  pass_truncate(INT64_MAX);

  if (fold.stored() == nullptr && !walk.stored().empty()) {
    for (const KeyIndex::Found& row : walk.stored())
      lost_stored_[static_cast<int>(row.place.file)].Add(row.place.position);
    // Another engine has left the key there more than once.
    outcome_.deleted += std::ssize(walk.stored()) - 1;
  }
  if (const Change* winner = fold.winner(); winner != nullptr && winner->kind != Change::kRow) {
    if (winner->kind != Change::kPartial) throw Error(kInternal, "a row that was left out has won");
    winning_partials_.push_back(winner->place.file);
  }
  if (!fold.has_row() && fold.newest() > walk.remembered() && !IsNullStamp(fold.newest()))
    deleted_keys_.push_back({walk.changes()[0].key, std::string(fold.newest())});
  KeepOpen(unsent, open_letters);
}

// Those with a higher stamp would still win.
void Settlement::Supersede(std::string_view stamp) {
  std::erase_if(unsettled_, [&](const StampedChange* change) {
    if (!stamp.empty() && change->stamp > stamp) return false;
    change->kind == Change::kLetter ? outcome_.superseded.push_back(*change) : void(++outcome_.dropped);
    return true;
  });
}

void Settlement::KeepOpen(const UnsentValues& unsent, RunWriter& open_letters) {
  for (const StampedChange* change : unsettled_) {
    const bool is_new = change->kind != Change::kLetter;
    if (is_new) outcome_.rejected.push_back({change->origin, unsent.WhyNotFound(change->place.file)});
    Change letter = is_new ? Change::Letter(change->key, change->origin, outcome_.rejected_at)
                           : static_cast<const Change&>(*change);
    // It is older than all that the next batch has.
    letter.origin.time_ms = INT64_MIN;
    std::string entry(reinterpret_cast<const char*>(&letter), sizeof letter);
    open_letters.Add(entry.append(change->stamp).data());
  }
  unsettled_.clear();
}

void Settlement::WriteStoredDeletes() {
  const std::vector<iceberg::ScanFile>& files = meeting_.index.rows.files();
  if (meeting_.changes.truncated_at) {
    for (const iceberg::ScanFile& file : files) stored_.DeleteFile(file);
    outcome_.deleted += meeting_.index.rows.live_rows();
  }
  stored_.DeleteRows(files, lost_stored_);
  for (const auto& [file, rows] : std::exchange(lost_stored_, {})) deletions_[files[file].path] = rows;
}

// A file that is mostly lost would only wait for a compaction.
void Settlement::WriteOwnDeletes() {
  std::map<int, iceberg::Positions> to_copy;
  for (auto lost = lost_own_.begin(); lost != lost_own_.end();) {
    const auto one = lost++;
    if (copies_ || 2 * one->second.size() > own_files_[one->first].records)
      to_copy.insert(lost_own_.extract(one));
  }
  copied_.DeleteRows(own_files_, to_copy);
  marked_.DeleteRows(own_files_, lost_own_);
}

iceberg::FileChange Settlement::Against(const std::vector<iceberg::ScanFile>& head) const {
  iceberg::FileChange change = stored_.Against(head);
  for (const iceberg::ScanFile& file : own_files_) {
    if (!copied_.Removes(file.path)) change.added.push_back(file);
  }
  std::ranges::copy(copied_.added(), std::back_inserter(change.added));
  std::ranges::copy(marked_.added(), std::back_inserter(change.added));
  const bool deletes = !stored_.empty() || !marked_.empty();
  const bool adds_rows =
      std::ranges::contains(change.added, iceberg::DataFile::kData, &iceberg::DataFile::content);
  change.operation = !deletes ? "append" : adds_rows ? "overwrite" : "delete";
  return change;
}

void Settlement::Discard() {
  for (iceberg::RowDelta* delta : {&stored_, &marked_, &copied_}) delta->Discard();
  for (size_t i = meeting_.changes.files.size(); i < own_files_.size(); ++i)
    meeting_.target.io->Discard(own_files_[i].path);
}

void Settlement::DiscardUnused() {
  std::set<std::string_view> remembered;
  for (const DeletedKeys::Entry& entry : deleted_keys_) remembered.insert(entry.row.path);
  for (const iceberg::ScanFile& file : own_files_) {
    if (copied_.Removes(file.path) && !remembered.contains(file.path)) meeting_.target.io->Discard(file.path);
  }
}

}  // namespace lakepipe::keys

#include "iceberg/upkeep/file_copies.h"

#include "iceberg/io/file_io.h"

namespace lakepipe::iceberg {

void FileCopies::Copy(const std::vector<ScanFile>& files, SequenceNumber sequence_number) {
  Group& group = groups_.emplace_back(RowMoves(), static_cast<int>(copies_.size()));
  std::vector<ScanFile> read = files;
  int64_t ordinal = 0;
  for (ScanFile& file : read) {
    const Source& source =
        sources_[file.path] = {file, loader_.PositionsOf(file), ordinal, groups_.size() - 1};
    ordinal += file.records - source.deleted.size();
    // They need not be read a second time.
    if (!source.deleted.empty()) file.also_deleted = std::make_shared<const Positions>(source.deleted);
    std::erase_if(file.deletes,
                  [](const auto& deletes) { return deletes->content == DataFile::kPositionDeletes; });
  }
  for (DataFile& copy : CopyRows(table_, read, RowOrdering::kTableOrder, memory_, &group.moves)) {
    copy.sequence_number = sequence_number;
    copies_.push_back({std::move(copy)});
  }
}

std::vector<DataFile> FileCopies::files() const { return {copies_.begin(), copies_.end()}; }

// If the file is gone, its rows are deleted or in another file, and must not be in a copy either way.
Positions FileCopies::DeletedSince(const Source& source, const ScanFile* now) {
  if (now != nullptr && now->HasSameDeletes(source.file)) return {};
  Positions deleted = now != nullptr ? loader_.PositionsOf(*now) : Positions::UpTo(source.file.records);
  // Equality deletes took rows out at places that are not known.
  const bool has_gaps = std::ranges::any_of(sources_, [&](const auto& other) {
    return other.second.group == source.group && other.second.file.has_equality_deletes();
  });
  if (has_gaps || !deleted.Includes(source.deleted)) ThrowConflict(table_);
  return deleted -= source.deleted;
}

FileChange FileCopies::Against(const Scan& head) {
  FileChange change{"replace"};
  std::map<std::string_view, const ScanFile*> left;
  std::set<std::string> still_needed;
  for (const ScanFile& file : head.files) {
    if (sources_.contains(file.path)) {
      change.removed.push_back(*(left[file.path] = &file));
      continue;
    }
    for (const auto& deletes : file.deletes) still_needed.insert(deletes->id());
  }
  if (left.empty() && !sources_.empty()) ThrowConflict(table_);

  std::map<int, Positions> gone;
  for (const auto& [path, source] : sources_) {
    const Group& group = groups_[source.group];
    const Positions newly_deleted = DeletedSince(source, left[path]);
    if (newly_deleted.empty()) continue;
    const std::vector<int64_t> not_copied = source.deleted.Within(0, source.file.records);
    for (const int64_t position : newly_deleted.Within(0, source.file.records)) {
      const int64_t skipped = std::ranges::lower_bound(not_copied, position) - not_copied.begin();
      const auto [copy, row] = group.moves.Find(source.first_ordinal + position - skipped);
      gone[group.first_copy + copy].Add(row);
    }
  }
  if (carried_) carried_->Discard();
  carried_.emplace(table_, RowDelta::Mode::kMergeOnRead, memory_).DeleteRows(copies_, gone);
  change.added = carried_->added();
  for (const ScanFile& copy : copies_) {
    if (!carried_->Removes(copy.path)) change.added.push_back(copy);
  }

  for (const auto& deletes : head.deletes) {
    // Later equality deletes apply to the copies.
    const bool is_for_copies = deletes->content == DataFile::kEqualityDeletes &&
                               std::ranges::any_of(copies_, [&](const ScanFile& copy) {
                                 return copy.sequence_number < deletes->sequence_number;
                               });
    if (!still_needed.contains(deletes->id()) && !is_for_copies) change.removed.push_back(*deletes);
  }
  return change;
}

void FileCopies::Discard() {
  if (carried_) carried_->Discard();
  for (const ScanFile& copy : copies_) table_.io->Discard(copy.path);
}

}  // namespace lakepipe::iceberg

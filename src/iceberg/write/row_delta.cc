#include "iceberg/write/row_delta.h"

#include <algorithm>

#include "base/cancellation.h"
#include "iceberg/io/deletion_vectors.h"
#include "iceberg/io/lease.h"
#include "iceberg/write/position_deletes.h"
#include "iceberg/write/row_copy.h"

namespace lakepipe::iceberg {

namespace {

// A file's new deletes replace its old ones. In Parquet that means writing each position again, so much
// larger files of deletes stay, of which there are then only a few.
std::set<std::string> DeletesToKeep(const ScanFile& file, int64_t new_deletes) {
  constexpr int64_t kFewDeletes = 16'384;
  constexpr int64_t kTierFactor = 4;
  std::multimap<int64_t, std::string> by_size;
  int64_t all = new_deletes;
  for (const auto& deletes : file.deletes) {
    all += deletes->records;
    if (SoleTarget(*deletes)) by_size.emplace(deletes->records, deletes->id());
  }
  std::set<std::string> kept;
  // Only all of them together show whether the file is empty.
  if (all >= file.records) return kept;
  for (int64_t joined = new_deletes; const auto& [records, id] : by_size) {
    if (records > std::max(kFewDeletes, kTierFactor * joined)) {
      kept.insert(id);
    } else {
      joined += records;
    }
  }
  return kept;
}

}  // namespace

void RowDelta::Add(std::vector<DataFile> files) { std::ranges::move(files, std::back_inserter(added_)); }

int64_t RowDelta::DeleteFile(const ScanFile& file) {
  touched_[file.path] = {file, true};
  return file.records - loader_.PositionsOf(file).size();
}

std::string RowDelta::NewPath(const ScanFile& beside, std::string_view suffix) const {
  const TableMetadata& metadata = *table_.metadata;
  const std::string folder =
      beside.partition.empty() ? "" : metadata.PartitionerOf(beside.spec_id).Directory(beside.partition);
  return fmt::format("{}/{}{}-deletes.{}", metadata.data_location(), folder, metadata.NewFileName(), suffix);
}

// Deletes apply only in their target's own partition, even if that is of an old spec.
void RowDelta::AddDeletes(const ScanFile& file, DataFile deletes) {
  deletes.spec_id = file.spec_id;
  deletes.partition = file.partition;
  added_.push_back(std::move(deletes));
}

void RowDelta::DeleteRows(const std::vector<ScanFile>& files, const std::map<int, Positions>& rows) {
  VectorFile vectors;
  std::vector<std::pair<const ScanFile*, DataFile>> entries;
  for (const auto& [index, positions] : rows) {
    Cancellation::Check();
    const ScanFile& file = files.at(index);
    const bool writes_parquet = mode_ == Mode::kMergeOnRead && table_.metadata->format_version() < 3;
    const auto kept = writes_parquet ? DeletesToKeep(file, positions.size()) : std::set<std::string>();
    ScanFile with_replaced = file;
    std::erase_if(with_replaced.deletes, [&](const auto& deletes) { return kept.contains(deletes->id()); });
    Positions all = loader_.PositionsOf(with_replaced);
    all |= positions;
    const bool is_emptied = all.size() == file.records;
    touched_[file.path] = {file, is_emptied || mode_ == Mode::kCopyOnWrite, kept, positions};
    if (is_emptied) continue;
    if (mode_ == Mode::kCopyOnWrite) {
      ScanFile rest = file;
      rest.also_deleted = std::make_shared<const Positions>(positions);
      Add(CopyRows(table_, {rest}, RowOrdering::kAsRead, memory_));
    } else if (table_.metadata->format_version() >= 3) {
      entries.emplace_back(&file, vectors.Add(file.path, all));
    } else {
      AddDeletes(file, WritePositionDeletes(*table_.io, NewPath(file, "parquet"), {{file.path, all}}));
    }
  }
  if (entries.empty()) return;
  const std::string path = NewPath({}, "puffin");
  const std::string bytes = vectors.Serialize();
  const Lease lease = LeaseFile(path);
  table_.io->Write(path, bytes);
  for (auto& [file, entry] : entries) {
    entry.path = path;
    entry.bytes = std::ssize(bytes);
    entry.lease = lease;
    AddDeletes(*file, std::move(entry));
  }
}

FileChange RowDelta::Against(const std::vector<ScanFile>& head) const {
  const bool adds_rows = std::ranges::contains(added_, DataFile::kData, &DataFile::content);
  // Other engines' checks for conflicts pass over snapshots by this label.
  FileChange change{touched_.empty() ? "append" : adds_rows ? "overwrite" : "delete", added_};
  std::set<std::string_view> found;
  for (const ScanFile& file : head) {
    const auto touched = touched_.find(file.path);
    if (touched == touched_.end()) continue;
    if (!file.HasSameDeletes(touched->second.file)) ThrowConflict(table_);
    found.insert(file.path);
    if (touched->second.is_removed) change.removed.push_back(file);
    for (const auto& deletes : file.deletes) {
      if (SoleTarget(*deletes) && !touched->second.kept_deletes.contains(deletes->id()))
        change.removed.push_back(*deletes);
    }
  }
  if (found.size() != touched_.size()) ThrowConflict(table_);
  return change;
}

void RowDelta::Discard() {
  for (const DataFile& file : std::exchange(added_, {})) table_.io->Discard(file.path);
}

}  // namespace lakepipe::iceberg

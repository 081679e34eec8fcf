#include "iceberg/write/rewrite.h"

#include "base/cancellation.h"
#include "base/ids.h"

namespace lakepipe::iceberg {
namespace {

std::set<std::string> DeleteManifests(const std::vector<Manifest>& manifests) {
  std::set<std::string> paths;
  for (const Manifest& manifest : manifests) {
    if (manifest.has_deletes && manifest.live_files > 0) paths.insert(manifest.path);
  }
  return paths;
}

}  // namespace

Rewrite::Rewrite(Table base, std::vector<Manifest> manifests)
    : base_(std::move(base)), manifests_(std::move(manifests)), change_{"replace", NewPositiveId()} {}

void Rewrite::Put(DataFile file) {
  const Group group{file.spec_id, file.content != DataFile::kData};
  waiting_[group].push_back(std::move(file));
  if (std::ssize(waiting_[group]) >= kEntriesPerManifest) Flush(group);
}

void Rewrite::Flush(const Group& group) {
  if (const auto files = std::exchange(waiting_[group], {}); !files.empty())
    change_.added.push_back(WriteManifest(base_, group.first, files));
}

void Rewrite::Replace(size_t index, const std::function<bool(const DataFile&)>& is_removed) {
  Cancellation::Check();
  if (!replaced_.insert(manifests_[index].path).second) return;
  for (DataFile& file : ReadManifest(base_, manifests_[index], true)) {
    if (file.status == DataFile::kDeleted) continue;
    file.status = DataFile::kExisting;
    if (is_removed(file)) {
      file.status = DataFile::kDeleted;
      file.snapshot_id = change_.snapshot_id;
      change_.Count(file, false);
    }
    Put(std::move(file));
  }
}

void Rewrite::Add(std::vector<DataFile> files) {
  for (DataFile& file : files) {
    file.spec_id = base_.metadata->spec().id;
    // The rows are as old as the snapshot that they were read from, so that later equality deletes still
    // apply.
    file.sequence_number = base_.metadata->CurrentSnapshot()->sequence_number;
    change_.Count(file, true);
    added_.push_back({.path = file.path, .lease = file.lease});
    Put(std::move(file));
  }
}

// A manifest never changes, so the files of one that is still listed are still live.
void Rewrite::Rebase(std::vector<Manifest>& head) const {
  const bool same_deletes = DeleteManifests(head) == DeleteManifests(manifests_);
  if (std::erase_if(head, [&](const Manifest& manifest) { return replaced_.contains(manifest.path); }) ==
          replaced_.size() &&
      same_deletes)
    return;
  for (const DataFile& file : added_) base_.io->Discard(file.path);
  throw Error(kFenced, "another writer changed the same files of {} meanwhile", base_.name.ToString())
      .Hint("Run it again");
}

void Rewrite::Commit(const std::string& action) {
  for (const auto& [group, files] : waiting_) Flush(group);
  change_.keep = [this](std::vector<Manifest>& head) { Rebase(head); };
  CommitSnapshot(base_, change_,
                 [&](const Table&, SequenceNumber) { return Annotations{{{"lakepipe.action", action}}}; });
}

}  // namespace lakepipe::iceberg

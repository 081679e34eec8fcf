#include "iceberg/write/rewrite.h"

#include <algorithm>
#include <ranges>

#include "base/cancellation.h"
#include "base/ids.h"
#include "iceberg/catalog/commit_fate.h"
#include "iceberg/io/file_io.h"

namespace lakepipe::iceberg {
namespace {

// Writes entries into as few manifests as their specs and kinds allow.
class ManifestWriter {
 public:
  ManifestWriter(const Table& table, std::vector<Manifest>& written) : table_(table), written_(written) {}

  void Put(DataFile file) {
    std::vector<DataFile>& group = waiting_[{file.spec_id, file.content != DataFile::kData}];
    group.push_back(std::move(file));
    if (std::ssize(group) >= kEntriesPerManifest) Flush(group);
  }

  void Finish() {
    for (auto& [kind, group] : waiting_) Flush(group);
  }

 private:
  void Flush(std::vector<DataFile>& group) {
    if (!group.empty()) written_.push_back(WriteManifest(table_, group[0].spec_id, group));
    group.clear();
  }

  const Table& table_;
  std::vector<Manifest>& written_;
  std::map<std::pair<int, bool>, std::vector<DataFile>> waiting_;
};

// Keeps the manifests of a snapshot from one attempt to the next, while they still serve.
class Staging {
 public:
  Staging(Table table, SnapshotChange& snapshot) : table_(std::move(table)), snapshot_(snapshot) {}

  // Takes those that are replaced out of `manifests`.
  void Stage(const FileChange& change, std::vector<Manifest>& manifests) {
    Contents contents{.replaced = change.merged};
    for (const DataFile& file : change.added) contents.added.insert(file.id());
    for (const DataFile& file : change.removed) {
      contents.removed.insert(file.id());
      contents.replaced.insert(*file.manifest);
    }
    snapshot_.operation = change.operation;
    if (staged_ != contents) Write(change.added, contents, manifests);
    const size_t found =
        std::erase_if(manifests, [&](const Manifest& one) { return contents.replaced.contains(one.path); });
    if (found != contents.replaced.size()) ThrowConflict(table_);
    staged_ = std::move(contents);
  }

 private:
  struct Contents {
    std::set<std::string> added;
    std::set<std::string> removed;
    std::set<std::string> replaced;  // Manifests.

    bool operator==(const Contents&) const = default;
  };

  void Write(const std::vector<DataFile>& added, const Contents& contents,
             const std::vector<Manifest>& manifests) {
    for (const Manifest& outdated : std::exchange(snapshot_.added, {})) table_.io->Discard(outdated.path);
    snapshot_.counts.clear();
    ManifestWriter writer(table_, snapshot_.added);
    for (const Manifest& manifest : manifests | std::views::reverse) {
      if (!contents.replaced.contains(manifest.path)) continue;
      Cancellation::Check();
      for (DataFile& file : ReadManifest(table_, manifest, Detail::kAll)) {
        if (file.status == DataFile::kDeleted) continue;
        file.status = DataFile::kExisting;
        if (contents.removed.contains(file.id())) MarkRemoved(file);
        writer.Put(std::move(file));
      }
    }
    for (const DataFile& file : added) {
      snapshot_.Count(file, true);
      writer.Put(file);
    }
    writer.Finish();
  }

  void MarkRemoved(DataFile& file) {
    file.status = DataFile::kDeleted;
    file.snapshot_id = snapshot_.snapshot_id;
    // Bounds are values of rows, and must not outlast them.
    if (file.content != DataFile::kPositionDeletes) file.columns.clear();
    snapshot_.Count(file, false);
  }

  Table table_;
  SnapshotChange& snapshot_;
  std::optional<Contents> staged_;
};

}  // namespace

void ThrowConflict(const Table& table) {
  throw Error(kFenced, "another writer changed the same files of {} meanwhile", table.name.ToString())
      .Hint("Run it again");
}

void RequireSameLayout(const Table& base, const Table& head) {
  if (head.metadata->schema().id != base.metadata->schema().id ||
      head.metadata->format_version() != base.metadata->format_version())
    ThrowConflict(head);
}

Table CommitFiles(const Table& base, const ChangePlanner& plan, const Annotator& annotate,
                  const TableUpdate& layout) {
  SnapshotChange snapshot{.snapshot_id = NewPositiveId(), .layout = layout};
  Staging staging(WithUpdate(base, layout), snapshot);
  std::set<std::string> new_files;
  snapshot.rebase = [&](const Table& head, std::vector<Manifest>& manifests) {
    // The layout was numbered against the base.
    const bool has_other_numbers =
        (layout.spec && head.metadata->specs().size() != base.metadata->specs().size()) ||
        (layout.schema && head.metadata->last_column_id() != base.metadata->last_column_id());
    if (has_other_numbers) ThrowConflict(head);
    const FileChange change = plan(head, manifests);
    new_files.clear();
    for (const DataFile& file : change.added) {
      if (file.lease) new_files.insert(file.path);
    }
    staging.Stage(change, manifests);
  };
  // Other writers wait during an attempt, so what can be is written before.
  std::vector<Manifest> manifests = CurrentManifests(base);
  snapshot.rebase(base, manifests);
  try {
    return CommitSnapshot(base, snapshot, annotate);
  } catch (const CommitRefused&) {
    for (const std::string& path : new_files) base.io->Discard(path);
    throw;
  }
}

}  // namespace lakepipe::iceberg

#pragma once

#include "iceberg/write/append.h"

// Commits that remove files, and so write manifests anew.
namespace lakepipe::iceberg {

// What one snapshot does to a table's files.
struct FileChange {
  std::string operation;
  std::vector<DataFile> added;
  std::vector<DataFile> removed;  // As the head lists them.
  std::set<std::string> merged;   // More manifests to write anew, by path.
};

inline constexpr int64_t kEntriesPerManifest = 5000;

// Gives the change that is right on top of a head with these manifests. It throws to call the commit off.
using ChangePlanner = std::function<FileChange(const Table& head, const std::vector<Manifest>& manifests)>;

// `plan` is asked for `base`, and then at each attempt. `layout` lands with the snapshot, and the added files
// are written for it. If either callback throws, nothing has landed. After any other exception the commit may
// have.
Table CommitFiles(const Table& base, const ChangePlanner& plan, const Annotator& annotate,
                  const TableUpdate& layout = {});

// Throws kFenced.
[[noreturn]] void ThrowConflict(const Table& table);
// Throws the same if the table's schema or format has changed, so that files made for `base` would not do.
void RequireSameLayout(const Table& base, const Table& head);

}  // namespace lakepipe::iceberg

#pragma once

#include <set>

#include "iceberg/write/append.h"

namespace lakepipe::iceberg {

// Builds a snapshot with the same rows as `base`, in other files or manifests. Not thread-safe.
class Rewrite {
 public:
  static constexpr int64_t kEntriesPerManifest = 5000;

  Rewrite(Table base, std::vector<Manifest> manifests);

  // Copies that manifest's live entries into new manifests, as removals where `is_removed` says so.
  void Replace(size_t index, const std::function<bool(const DataFile&)>& is_removed);
  // For files in the table's present spec.
  void Add(std::vector<DataFile> files);
  // Throws kFenced if the result would no longer be right. Then, and only then, the added files are removed.
  void Commit(const std::string& action);

 private:
  using Group = std::pair<int, bool>;  // The spec, and whether it holds deletes.

  void Put(DataFile file);
  void Flush(const Group& group);
  void Rebase(std::vector<Manifest>& head) const;

  Table base_;
  std::vector<Manifest> manifests_;
  std::set<std::string> replaced_;
  std::map<Group, std::vector<DataFile>> waiting_;
  std::vector<DataFile> added_;
  SnapshotChange change_;
};

}  // namespace lakepipe::iceberg

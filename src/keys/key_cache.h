#pragma once

#include <mutex>

#include "keys/deleted_keys.h"

namespace lakepipe::keys {

// What a node knows of one keyed table. Whoever uses it holds the mutex, and takes that before the table's
// turn to commit.
struct TableIndex {
  std::mutex mutex;
  KeyIndex rows;
  DeletedKeys deleted;
};

// A node's key indexes, and its room on disk for sorting keys. Thread-safe.
class KeyCache {
 public:
  // Without a `folder` it makes a temporary one. `catalog` has the schema `system`.
  KeyCache(const std::string& folder, int64_t sort_bytes, iceberg::Catalog& catalog);
  KeyCache(const KeyCache&) = delete;
  KeyCache& operator=(const KeyCache&) = delete;
  ~KeyCache();

  Spill spill() const { return {folder_, sort_bytes_}; }
  // It stays in memory for as long as somebody holds it.
  std::shared_ptr<TableIndex> IndexOf(const iceberg::Table& table);
  // For a table that has been dropped.
  void Forget(const iceberg::Table& table);
  // For one that has been emptied, so that it can be loaded again.
  void ForgetDeletedKeys(const iceberg::Table& table);

 private:
  std::string FolderOf(const iceberg::Table& table) const;

  bool is_temporary_;
  std::string folder_;
  int64_t sort_bytes_;
  iceberg::Catalog& catalog_;
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<TableIndex>> indexes_;  // By the table's uuid.
};

}  // namespace lakepipe::keys

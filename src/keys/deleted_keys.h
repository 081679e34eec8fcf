#pragma once

#include "base/memory_budget.h"
#include "iceberg/catalog/catalog.h"
#include "keys/index/key_index.h"

namespace lakepipe::keys {

// What is remembered of the keys that a table has lost, in a table of its own under `system`: the sequence
// value that a change must reach to bring the key back, and where a row was that moved to another key.
// Not thread-safe.
//
// An entry is written before the commit that deletes its key, and counts only while the table lacks that key.
// If that commit fails or is undone, the entry drops only changes that the delete will remove when it comes
// again.
class DeletedKeys {
 public:
  struct StoredRow {
    std::string path;
    int64_t position = 0;
  };
  struct Entry {
    Hash key;
    std::string stamp;
    StoredRow row;
  };

  DeletedKeys(iceberg::Catalog& catalog, const iceberg::Table& owner, KeyIndex index);

  // Reads what has been added. Call it before looking anything up.
  void Follow(const TableKey& key);
  // It creates the table if need be, and removes the days that are forgotten.
  void Add(std::span<const Entry> entries, const TableKey& key, MemoryBudget& memory);
  void Drop();
  KeyIndex& index() { return index_; }

  // No hash may be below the one before.
  class Lookup {
   public:
    explicit Lookup(const DeletedKeys& keys) : keys_(keys), lookup_(keys.index_) {}

    // The highest, or nothing. It is good until the next call.
    std::string_view StampOf(const Hash& key);
    // The newest.
    std::optional<StoredRow> RowOf(const Hash& key);

   private:
    const DeletedKeys& keys_;
    KeyIndex::Lookup lookup_;
  };

 private:
  iceberg::Table OpenOrCreate();

  iceberg::Catalog& catalog_;
  iceberg::TableName name_;
  std::string comment_;
  KeyIndex index_;
  std::optional<iceberg::Table> table_;
  int64_t since_micros_ = 0;
};

}  // namespace lakepipe::keys

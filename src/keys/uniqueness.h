#pragma once

#include "iceberg/write/row_delta.h"
#include "keys/key_cache.h"

// Looks for keys that a table has twice, or would have.
namespace lakepipe::keys {

struct RepeatedKeys {
  int64_t count = 0;
  std::string first;  // Such as "id = 7".
};

// It reads the rows themselves, and trusts no index. Those that a table which keeps first rows has forgotten
// are left out.
RepeatedKeys FindRepeatedKeys(const iceberg::Table& table, const TableKey& key,
                              std::vector<iceberg::ScanFile> files, const Spill& spill);

// Keeps a change that does not upsert, such as an UPDATE, from repeating a key. Make it before the table's
// turn to commit. It does nothing for a table without a key.
class KeyGuard {
 public:
  KeyGuard(KeyCache& cache, const iceberg::Table& table);

  // Throws kBadValue if `delta` would leave a key in `head` twice that it writes.
  void Check(const iceberg::Table& head, const std::vector<iceberg::Manifest>& manifests,
             const iceberg::RowDelta& delta) const;

 private:
  iceberg::Table table_;
  std::optional<TableKey> key_;
  Spill spill_;
  std::shared_ptr<TableIndex> index_;
  std::unique_lock<std::mutex> lock_;
};

// The key of that row, such as "id = 7".
std::string DescribeKey(const iceberg::Table& table, const TableKey& key, const iceberg::ScanFile& file,
                        int64_t position);

}  // namespace lakepipe::keys

#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <list>
#include <mutex>
#include <string>

namespace lakepipe::query {

// The columns that flows join, in memory for as long as their table's snapshot stays the same. Those that
// were used longest ago give way. Thread-safe.
class TableCache {
 public:
  using Rows = std::shared_ptr<const arrow::RecordBatchVector>;
  // Gives null at the end.
  using Reader = std::function<std::shared_ptr<arrow::RecordBatch>()>;

  explicit TableCache(int64_t limit_bytes) : limit_bytes_(limit_bytes) {}

  // Null if they are more than the limit. `key` names the table and the columns.
  Rows Get(const std::string& key, const std::string& version, const std::function<Reader()>& open);

 private:
  struct Entry {
    std::string key;
    std::string version;
    Rows rows;
    int64_t bytes = 0;
  };

  bool Find(Entry& wanted);
  void Store(const Entry& entry);

  const int64_t limit_bytes_;
  std::mutex loading_mutex_;  // So that workers which miss together read once.
  std::mutex mutex_;
  std::list<Entry> entries_;  // The last used first.
};

}  // namespace lakepipe::query

#include "query/sources/table_cache.h"

#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <algorithm>

namespace lakepipe::query {

bool TableCache::Find(Entry& wanted) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [&](const Entry& entry) {
    return entry.key == wanted.key && entry.version != wanted.version;
  });
  const auto found = std::ranges::find(entries_, wanted.key, &Entry::key);
  if (found == entries_.end()) return false;
  entries_.splice(entries_.begin(), entries_, found);
  wanted = *found;
  return true;
}

void TableCache::Store(const Entry& entry) {
  const std::scoped_lock lock(mutex_);
  entries_.push_front(entry);
  int64_t bytes = 0;
  std::erase_if(entries_, [&](const Entry& one) { return (bytes += one.bytes) > limit_bytes_; });
}

TableCache::Rows TableCache::Get(const std::string& key, const std::string& version,
                                 const std::function<Reader()>& open) {
  Entry entry{key, version};
  if (Find(entry)) return entry.rows;
  const std::scoped_lock lock(loading_mutex_);
  if (Find(entry)) return entry.rows;
  arrow::RecordBatchVector batches;
  for (const Reader next = open(); entry.bytes <= limit_bytes_;) {
    auto batch = next();
    if (!batch) break;
    entry.bytes += arrow::util::TotalBufferSize(*batch);
    batches.push_back(std::move(batch));
  }
  // That it does not fit is remembered too.
  if (entry.bytes <= limit_bytes_)
    entry.rows = std::make_shared<const arrow::RecordBatchVector>(std::move(batches));
  if (!entry.rows) entry.bytes = std::ssize(key);
  Store(entry);
  return entry.rows;
}

}  // namespace lakepipe::query

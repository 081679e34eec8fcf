#include "keys/key_cache.h"

#include <filesystem>

#include "base/ids.h"

namespace lakepipe::keys {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::days kUnusedIndexAge{30};

std::string TemporaryFolder() {
  std::error_code ignored;
  return fs::temp_directory_path(ignored) / ("lakepipe-" + NewUuid());
}

}  // namespace

KeyCache::KeyCache(const std::string& folder, int64_t sort_bytes, iceberg::Catalog& catalog)
    : is_temporary_(folder.empty()),
      folder_(is_temporary_ ? TemporaryFolder() : folder + "/keys"),
      sort_bytes_(sort_bytes),
      catalog_(catalog) {
  // Another node or engine may have dropped their tables.
  std::error_code failure;
  for (fs::directory_iterator entry(folder_, failure), end; entry != end; entry.increment(failure)) {
    if (entry->last_write_time(failure) < fs::file_time_type::clock::now() - kUnusedIndexAge)
      fs::remove_all(entry->path(), failure);
  }
}

KeyCache::~KeyCache() {
  if (std::error_code ignored; is_temporary_) fs::remove_all(folder_, ignored);
}

// A digest, since another server's catalog may call anything a uuid.
std::string KeyCache::FolderOf(const iceberg::Table& table) const {
  return folder_ + "/" + Digest(table.metadata->uuid()).substr(0, 32);
}

std::shared_ptr<TableIndex> KeyCache::IndexOf(const iceberg::Table& table) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(indexes_, [](const auto& entry) { return entry.second.expired(); });
  auto& known = indexes_[table.metadata->uuid()];
  if (auto index = known.lock()) return index;
  const std::string folder = FolderOf(table);
  std::shared_ptr<TableIndex> index(new TableIndex{
      .rows = {folder, sort_bytes_}, .deleted = {catalog_, table, {folder + "-deleted", sort_bytes_}}});
  known = index;
  return index;
}

void KeyCache::Forget(const iceberg::Table& table) {
  const auto index = IndexOf(table);
  const std::scoped_lock lock(index->mutex);
  index->rows.Clear();
  index->deleted.Drop();
}

void KeyCache::ForgetDeletedKeys(const iceberg::Table& table) {
  const auto index = IndexOf(table);
  const std::scoped_lock lock(index->mutex);
  index->deleted.Drop();
}

}  // namespace lakepipe::keys

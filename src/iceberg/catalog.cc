#include "iceberg/catalog.h"

#include <thread>

#include "base/error.h"
#include "base/ids.h"
#include "base/limits.h"

namespace lakepipe::iceberg {

Table Catalog::Reload(const Table& table) {
  auto head = FindTable(table.name);
  if (!head || head->metadata->uuid() != table.metadata->uuid()) {
    throw Error(kNotFound, "table {} was dropped", table.name.ToString());
  }
  return *std::move(head);
}

Table Catalog::Update(const Table& table, const std::function<TableUpdate(const Table& head)>& plan) {
  std::shared_ptr<std::recursive_mutex> turn;
  {
    const std::scoped_lock lock(turns_mutex_);
    std::erase_if(turns_, [](const auto& entry) { return entry.second.expired(); });
    auto& known = turns_[table.metadata->uuid()];
    if (!(turn = known.lock())) known = turn = std::make_shared<std::recursive_mutex>();
  }
  const std::scoped_lock lock(*turn);
  for (int attempt = 1; attempt <= limits::kCommitAttempts; ++attempt) {
    const Table head = Reload(table);
    if (auto committed = Commit(head, plan(head))) {
      if (on_commit) on_commit(*committed);
      return *std::move(committed);
    }
    // Rivals that retried in step would collide again.
    std::this_thread::sleep_for(std::chrono::microseconds(NewPositiveId() % (int64_t{attempt} * 4000)));
  }
  throw Error(kStorage, "other writers won {} commits in a row on {}", limits::kCommitAttempts,
              table.name.ToString());
}

}  // namespace lakepipe::iceberg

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
  for (int attempt = 1; attempt <= limits::kCommitAttempts; ++attempt) {
    const Table head = Reload(table);
    if (auto committed = Commit(head, plan(head))) return *std::move(committed);
    // Rivals that retried in step would collide again.
    std::this_thread::sleep_for(std::chrono::microseconds(NewPositiveId() % (int64_t{attempt} * 4000)));
  }
  throw Error(kStorage, "other writers won {} commits in a row on {}", limits::kCommitAttempts,
              table.name.ToString());
}

}  // namespace lakepipe::iceberg

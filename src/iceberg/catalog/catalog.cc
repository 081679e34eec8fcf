#include "iceberg/catalog/catalog.h"

#include <atomic>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/limits.h"
#include "iceberg/catalog/commit_turns.h"
#include "iceberg/catalog/hidden_tables.h"
#include "iceberg/spec/name_mapping.h"
#include "iceberg/spec/validation.h"

namespace lakepipe::iceberg {
namespace {

std::atomic<int64_t> conflicts = 0;

// Rivals that retried in step would collide again. They need room for as long as an attempt takes.
void BackOff(int attempt, SteadyClock::duration took) {
  using std::chrono::microseconds;
  constexpr int kMostAttemptsApart = 16;
  const auto unit =
      std::clamp(std::chrono::ceil<microseconds>(took), microseconds(4000), microseconds(250'000));
  std::this_thread::sleep_for(
      microseconds(NewPositiveId() % (std::min(2 * attempt, kMostAttemptsApart) * unit.count())));
}

}  // namespace

int64_t CommitConflicts() { return conflicts; }

Table Catalog::Reload(const Table& table) {
  auto head = FindTable(table.name);
  if (!head) RequireNotHidden(*this, table.name);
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
  auto* const servers = dynamic_cast<CommitTurns*>(this);
  const auto servers_turn = servers != nullptr ? servers->AwaitTurn(table.metadata->uuid()) : nullptr;
  for (int attempt = 1; attempt <= limits::kCommitAttempts; ++attempt) {
    const auto start = SteadyClock::now();
    const Table head = Reload(table);
    const TableUpdate update = plan(head);
    RequireReadable(*head.metadata, update);
    if (auto committed = Commit(head, WithNewFieldsMapped(*head.metadata, update))) {
      if (on_commit) on_commit(*committed);
      return *std::move(committed);
    }
    ++conflicts;
    BackOff(attempt, SteadyClock::now() - start);
  }
  throw Error(kStorage, "other writers won {} commits in a row on {}", limits::kCommitAttempts,
              table.name.ToString());
}

}  // namespace lakepipe::iceberg

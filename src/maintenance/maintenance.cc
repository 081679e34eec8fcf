#include "maintenance/maintenance.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/log.h"
#include "base/numbers.h"
#include "flow/letters/dead_letters.h"
#include "iceberg/upkeep/garbage.h"
#include "keys/row_ages.h"
#include "maintenance/expire.h"
#include "store/table_properties.h"

namespace lakepipe::maintenance {
namespace {

using iceberg::Table;
using iceberg::TableMetadata;
using namespace std::chrono_literals;

constexpr int kNiceness = 10;
constexpr int kConflictAttempts = 5;
// A table gets a quick check after so many commits, or so long after one.
constexpr int kCommitsPerCheck = 25;
constexpr int kCommitsPerCheckWithDeletes = 10;
constexpr auto kCheckDelay = 15s;
constexpr auto kFirstRound = 30s;
constexpr auto kRoundInterval = 1h;
constexpr auto kOrphanInterval = 24h;
// A quick check leaves larger files to the rounds, so that it costs little beside loading.
const iceberg::CompactionPolicy kQuick{10, 4 * limits::kMiB, true, 0.2, false};
const iceberg::CompactionPolicy kThorough{5, INT64_MAX, true, 0, false};
// By default. An hour of commits that are 5 s apart, with their compactions, is under the most.
constexpr int64_t kLeastSnapshots = 200;
constexpr int64_t kMostSnapshots = 1000;
constexpr Millis kSnapshotAge = 1h;
constexpr Millis kDefaultOrphanAge = 72h;
// Another node's batch in hand looks like orphans. One that is older than this checks its files.
constexpr Millis kLeastOrphanAgeOfNodes = 1h;
// Another engine may have begun to read a snapshot just before it expired.
constexpr Millis kReadersGrace = 1h;
constexpr auto kGarbageInterval = 5min;

std::string Setting(const char* name) { return std::string(store::kMaintenancePrefix) + name; }

bool IsOurTable(const TableMetadata& table) { return table.properties().contains(store::kCreatedBy); }

bool IsMaintained(const TableMetadata& table) {
  return ParseBoolean(table.Property(Setting("enabled"))).value_or(IsOurTable(table));
}

bool MayDelete(const TableMetadata& table) {
  return ParseBoolean(table.Property("gc.enabled")).value_or(true);
}

// Each commit rewrites the list of snapshots, so unless a user has said how long they stay, their number is
// capped.
iceberg::Retention CappedRetention(const TableMetadata& table) {
  iceberg::Retention retention = iceberg::RetentionOf(table);
  retention.max_snapshots = table.IntegerProperty(Setting("max-snapshots"), INT64_MAX);
  if (IsOurTable(table) && retention.max_snapshots == INT64_MAX &&
      table.Property("history.expire.max-snapshot-age-ms").empty()) {
    retention.max_snapshots = kMostSnapshots;
    retention.main_snapshots = kLeastSnapshots;
    retention.main_age_ms = kSnapshotAge.count();
  }
  return retention;
}

int64_t OrphanAge(const TableMetadata& table) {
  return table.IntegerProperty(Setting("orphan-age-ms"), kDefaultOrphanAge.count());
}

int64_t TotalOf(const TableMetadata& table, const char* name) {
  auto head = table.CurrentSnapshot();
  return head ? ParseInteger(head->summary[name]).value_or(INT32_MAX) : 0;
}

template <typename Work>
auto DespiteConflicts(const Table& table, const Work& work) {
  for (int attempt = 1;; ++attempt) {
    try {
      return work(table.catalog->Reload(table));
    } catch (const Error& error) {
      if (error.code() != kFenced || attempt == kConflictAttempts) throw;
    }
  }
}

int64_t ExpireIfDue(const Table& table, bool thorough) {
  const iceberg::Retention retention = CappedRetention(*table.metadata);
  const bool in_bunches = !thorough && retention.max_snapshots != INT64_MAX;
  const Expired expired =
      Expire(table, retention,
             in_bunches ? std::clamp<int64_t>(retention.max_snapshots / 8, 1, kCommitsPerCheck) : 1);
  iceberg::PutAside(table, expired.garbage);
  return expired.snapshots;
}

int64_t MergeManifestsIfDue(const Table& table) {
  return DespiteConflicts(table, [](const Table& head) {
    return iceberg::MergeManifests(head,
                                   head.metadata->IntegerProperty("commit.manifest.min-count-to-merge", 100));
  });
}

}  // namespace

struct Maintenance::TableState {
  TableState(Database& locks, const std::string& uuid) : mutex(locks, "maintenance of " + uuid) {}

  // Under the maintenance's lock.
  Table table;
  int commits = 0;
  bool missed_round = false;
  SteadyClock::time_point due = SteadyClock::time_point::max();
  SteadyClock::time_point not_before;

  // The rest is under this one, which is held for all work on the table.
  Database::Lock mutex;
  int64_t files_after_compaction = 0;
  // A crash may have kept the last expiry from putting its files aside, and their readers have an hour too.
  SteadyClock::time_point next_orphan_search = SteadyClock::now() + kReadersGrace;
  SteadyClock::time_point next_garbage_removal;
  std::string last_failure;  // Only the maintenance's thread uses it.
};

void Maintenance::Start() { thread_ = std::thread(&Maintenance::Work, this); }

void Maintenance::Close() {
  {
    const std::scoped_lock lock(mutex_);
    cancellation_.Cancel({kCancelled, "the server is stopping"});
    changed_.notify_all();
  }
  if (thread_.joinable()) thread_.join();
}

std::shared_ptr<Maintenance::TableState> Maintenance::StateOf(const Table& table) {
  const std::scoped_lock lock(mutex_);
  auto& state = tables_[table.metadata->uuid()];
  if (!state) state = std::make_shared<TableState>(locks_, table.metadata->uuid());
  state->table = table;
  return state;
}

void Maintenance::Notice(const Table& table) {
  if (!IsMaintained(*table.metadata) || gettid() == thread_id_) return;
  const auto state = StateOf(table);
  const int most_commits =
      TotalOf(*table.metadata, "total-delete-files") > 0 ? kCommitsPerCheckWithDeletes : kCommitsPerCheck;
  const std::scoped_lock lock(mutex_);
  const auto due =
      std::max(state->not_before, SteadyClock::now() + (++state->commits >= most_commits ? 0s : kCheckDelay));
  if (due >= state->due) return;
  state->due = due;
  changed_.notify_all();
}

void Maintenance::Work() {
  thread_id_ = gettid();
  setpriority(PRIO_PROCESS, gettid(), kNiceness);
  const Cancellation::Scope scope(cancellation_);
  auto next_round = SteadyClock::now() + kFirstRound;
  std::vector<Table> round;
  for (std::unique_lock lock(mutex_); !cancellation_.cancelled();) {
    const auto first =
        std::ranges::min_element(tables_, {}, [](const auto& entry) { return entry.second->due; });
    const auto due = first == tables_.end() ? SteadyClock::time_point::max() : first->second->due;
    if (SteadyClock::now() < std::min(due, next_round) && round.empty()) {
      changed_.wait_until(lock, std::min(due, next_round));
      continue;
    }
    // A busy table may always be due, so a round takes turns with it.
    if (SteadyClock::now() >= due) {
      const auto state = first->second;
      const Table table = state->table;
      const bool thorough = std::exchange(state->missed_round, false);
      state->commits = 0;
      state->due = SteadyClock::time_point::max();
      lock.unlock();
      Maintain(*state, table, thorough);
      lock.lock();
    }
    lock.unlock();
    if (!round.empty()) {
      if (IsMaintained(*round.back().metadata)) Maintain(*StateOf(round.back()), round.back(), true);
      round.pop_back();
    } else if (SteadyClock::now() >= next_round) {
      round = hooks_.tables();
      next_round = SteadyClock::now() + kRoundInterval;
    }
    lock.lock();
  }
}

void Maintenance::Maintain(TableState& state, const Table& table, bool thorough) {
  store::Job job{"MAINTENANCE", "", "system", "", "maintenance." + table.name.ToString(), NowMicros()};
  const auto start = SteadyClock::now();
  Strings done;
  try {
    const std::unique_lock lock(state.mutex, std::try_to_lock);
    if (!lock) {
      // Whoever has it may have looked before our last commit.
      const std::scoped_lock schedule_lock(mutex_);
      state.due = std::min(state.due, SteadyClock::now() + kCheckDelay);
      state.missed_round |= thorough;
      return;
    }
    RunSteps(state, table, thorough, done);
    state.last_failure.clear();
  } catch (...) {
    const Error error = CurrentError();
    if (error.code() != kNotFound && error.code() != kCancelled &&
        std::exchange(state.last_failure, error.message()) != error.message()) {
      LogWarning(fmt::format("maintenance of {} failed, and will be tried again: {}", table.name.ToString(),
                             error.Describe()));
      jobs_.RecordFailure(job, error);
    }
  }
  job.text = table.name.ToString() + ": " + Join(done);
  if (!done.empty()) jobs_.Track(job, [](store::Job&) {});
  // Looking in vain may take a tenth of the time.
  const std::scoped_lock schedule_lock(mutex_);
  state.not_before = SteadyClock::now() + (done.empty() ? 9 : 0) * (SteadyClock::now() - start);
}

void Maintenance::RunSteps(TableState& state, const Table& known, bool thorough, Strings& done) {
  const auto found = known.catalog->FindTable(known.name);
  if (!found || found->metadata->uuid() != known.metadata->uuid() || !IsMaintained(*found->metadata)) return;
  const Table& table = *found;
  // What keeps one step from working need not stop the others.
  std::optional<Error> failure;
  const auto step = [&](const char* what, const std::function<int64_t()>& work) {
    try {
      if (const int64_t count = work(); count > 0) done.push_back(fmt::format("{} {}", count, what));
    } catch (...) {
      const Error error = CurrentError();
      if (error.code() == kCancelled) throw;
      failure = failure ? Error(failure->code(), "{}; {}", failure->message(), error.message()) : error;
    }
  };
  const auto is_due = [](SteadyClock::time_point& next, SteadyClock::duration interval) {
    if (SteadyClock::now() < next) return false;
    next = SteadyClock::now() + interval;
    return true;
  };
  if (MayDelete(*table.metadata)) {
    step("snapshots expired", [&] { return ExpireIfDue(table, thorough); });
    if (is_due(state.next_garbage_removal, kGarbageInterval) || thorough)
      step("files removed",
           [&] { return iceberg::RemovePutAside(table, NowMillis() - kReadersGrace.count()); });
    if (thorough && is_due(state.next_orphan_search, kOrphanInterval))
      step("orphans removed", [&] { return RemoveOrphans(table, OrphanAge(*table.metadata)); });
  }
  step("files compacted", [&] { return CompactIfDue(state, table, thorough); });
  step("manifests merged", [&] { return MergeManifestsIfDue(table); });
  if (failure) throw *std::move(failure);
}

int64_t Maintenance::CompactIfDue(TableState& state, const Table& table, bool thorough) {
  const int64_t files = TotalOf(*table.metadata, "total-data-files");
  state.files_after_compaction = std::min(state.files_after_compaction, files);
  if (!thorough && files != INT32_MAX && TotalOf(*table.metadata, "total-delete-files") == 0 &&
      std::cmp_less(files - state.files_after_compaction, kQuick.least_files))
    return 0;
  const iceberg::Compacted compacted = Compact(table, thorough ? kThorough : kQuick, !thorough);
  state.files_after_compaction =
      compacted.has_more ? 0 : files - compacted.files_removed + compacted.files_added;
  const std::scoped_lock lock(mutex_);
  if (compacted.has_more) state.due = SteadyClock::now();
  return compacted.files_removed;
}

iceberg::Compacted Maintenance::Compact(const Table& table, iceberg::CompactionPolicy policy, bool one_step) {
  iceberg::Compacted all;
  do {
    const iceberg::Compacted step = DespiteConflicts(table, [&](const Table& head) {
      policy.ages = keys::AgesOf(*head.metadata);
      return iceberg::CompactOnce(head, policy, memory_);
    });
    all = {all.files_removed + step.files_removed, all.files_added + step.files_added,
           all.bytes_removed + step.bytes_removed, all.bytes_added + step.bytes_added, step.has_more};
  } while (all.has_more && !one_step);
  return all;
}

int64_t Maintenance::RemoveOrphans(const Table& table, int64_t age_ms) {
  if (locks_.is_shared()) age_ms = std::max(age_ms, kLeastOrphanAgeOfNodes.count());
  const bool has_outbox =
      table.name == flow::DeadLetters::kTable || table.name == flow::DeadLetters::kClosedTable;
  std::set<std::string> folders;
  if (has_outbox) folders.insert(flow::Outbox::StagingFolder(*table.metadata));
  const auto spared = [&] {
    std::set<std::string> names = iceberg::NamesPutAside(table);
    if (has_outbox) names.merge(hooks_.pending_letters());
    return names;
  };
  return iceberg::RemoveFiles(table, iceberg::FindOrphans(table, NowMillis() - age_ms, folders, spared));
}

std::shared_ptr<void> Maintenance::Hold(const Table& table) {
  const auto state = StateOf(table);
  state->mutex.lock();
  return {nullptr, [state](void*) { state->mutex.unlock(); }};
}

iceberg::Compacted Maintenance::Optimize(const Table& table) {
  const auto state = StateOf(table);
  const std::scoped_lock lock(state->mutex);
  const iceberg::Compacted compacted = Compact(table, {}, false);
  DespiteConflicts(table, [](const Table& head) { return iceberg::MergeManifests(head, 3); });
  DespiteConflicts(table, iceberg::ForgetSpecsOfDroppedColumns);
  return compacted;
}

Maintenance::Vacuumed Maintenance::Vacuum(const Table& table, std::optional<int64_t> retain_ms) {
  if (!MayDelete(*table.metadata))
    throw Error(kInvalid, "table {} has gc.enabled = false, so its files may belong to another table too",
                table.name.ToString());
  const auto state = StateOf(table);
  const std::scoped_lock lock(state->mutex);
  iceberg::Retention retention = CappedRetention(*table.metadata);
  if (retain_ms) retention = {*retain_ms, retention.min_snapshots};
  if (retain_ms) DespiteConflicts(table, iceberg::ForgetRemovedFiles);
  const Expired expired =
      DespiteConflicts(table, [&](const Table& head) { return Expire(head, retention, 1); });
  Vacuumed result{expired.snapshots};
  if (retain_ms && *retain_ms < kReadersGrace.count()) {
    try {
      result.files = iceberg::RemoveFiles(table, expired.garbage);
    } catch (const Error&) {
      // Nothing else names them any more. Not before, since the disk may be full.
      iceberg::PutAside(table, expired.garbage);
      throw;
    }
    result.files += iceberg::RemovePutAside(table, INT64_MAX);
  } else {
    iceberg::PutAside(table, expired.garbage);
    result.files = iceberg::RemovePutAside(table, NowMillis() - kReadersGrace.count());
  }
  // Leases protect only this server's commits, and another may be writing to a shared catalog's table.
  result.orphans = RemoveOrphans(
      table, retain_ms && !table.catalog->is_shared() ? *retain_ms : OrphanAge(*table.metadata));
  return result;
}

}  // namespace lakepipe::maintenance

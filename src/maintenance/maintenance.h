#pragma once

#include <condition_variable>
#include <thread>

#include "base/cancellation.h"
#include "base/text.h"
#include "iceberg/upkeep/compaction.h"
#include "store/jobs.h"

namespace lakepipe::maintenance {

// Keeps tables healthy, on one thread of low priority and on request. Thread-safe.
class Maintenance {
 public:
  struct Hooks {
    // All that it may have to look after, for a thorough round now and then.
    std::function<std::vector<iceberg::Table>()> tables;
    // The names of staged files that a commit has named, and that may not be in their own table yet.
    std::function<std::set<std::string>()> pending_letters;
  };
  struct Vacuumed {
    int64_t snapshots = 0;
    int64_t files = 0;
    int64_t orphans = 0;
  };

  // A lock in `locks` gives each table to one node at a time.
  Maintenance(MemoryBudget& memory, store::JobHistory& jobs, Database& locks, Hooks hooks)
      : memory_(memory), jobs_(jobs), locks_(locks), hooks_(std::move(hooks)) {}
  ~Maintenance() { Close(); }

  void Start();
  void Close();
  // Call it after each commit.
  void Notice(const iceberg::Table& table);

  // Keeps every node's maintenance away from the table for as long as the result lasts.
  std::shared_ptr<void> Hold(const iceberg::Table& table);

  iceberg::Compacted Optimize(const iceberg::Table& table);
  // `retain_ms` replaces the table's own age limits. Only if it is less than an hour do files go at once.
  Vacuumed Vacuum(const iceberg::Table& table, std::optional<int64_t> retain_ms);

 private:
  struct TableState;

  std::shared_ptr<TableState> StateOf(const iceberg::Table& table);
  void Work();
  void Maintain(TableState& state, const iceberg::Table& table, bool thorough);
  void RunSteps(TableState& state, const iceberg::Table& table, bool thorough, Strings& done);
  int64_t CompactIfDue(TableState& state, const iceberg::Table& table, bool thorough);
  iceberg::Compacted Compact(const iceberg::Table& table, iceberg::CompactionPolicy policy, bool one_step);
  int64_t RemoveOrphans(const iceberg::Table& table, int64_t age_ms);

  MemoryBudget& memory_;
  store::JobHistory& jobs_;
  Database& locks_;
  Hooks hooks_;
  Cancellation cancellation_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::shared_ptr<TableState>> tables_;  // By the table's uuid.
  std::atomic<int> thread_id_ = 0;
  std::thread thread_;
};

}  // namespace lakepipe::maintenance

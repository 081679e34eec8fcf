#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/memory_budget.h"
#include "iceberg/read/table_reader.h"

namespace lakepipe::query {

// Threads that a query may borrow while they have nothing else to do.
struct SpareThreads {
  int count = 0;
  // Whenever its result is called, a thread calls `step` for as long as that returns true. Destroying the
  // result waits for a running step.
  std::function<std::function<void()>(std::function<bool()> step)> enlist;
};

// Gives the rows of a table's files in their order, while spare threads read ahead. Its caller reads too
// rather than wait, so it needs none of them. Only one thread may call it.
class ParallelScan {
 public:
  // What is read ahead counts in `memory`, which all scans share.
  ParallelScan(iceberg::Table table, std::vector<iceberg::ScanFile> files, iceberg::Schema columns,
               iceberg::Predicate filter, const std::function<SpareThreads()>& threads, MemoryBudget& memory);

  // Null at the end, and never empty before.
  std::shared_ptr<arrow::RecordBatch> Next();

 private:
  // A file, or some of a large one.
  struct Split {
    int file = 0;
    iceberg::FilePart part;
    std::unique_ptr<iceberg::FileReader> reader;
    std::deque<std::pair<std::shared_ptr<arrow::RecordBatch>, int64_t>> ready;  // With their bytes.
    std::exception_ptr failure;
    bool is_being_read = false;
    bool is_finished = false;
  };

  bool ReadAhead(std::unique_lock<std::mutex>& lock);
  void Read(Split& split, std::unique_lock<std::mutex>& lock);

  const iceberg::Table table_;
  const std::vector<iceberg::ScanFile> files_;
  const iceberg::Schema columns_;
  const iceberg::Predicate filter_;
  MemoryBudget& memory_;

  std::mutex mutex_;
  std::condition_variable batch_read_;
  std::deque<Split> splits_;
  std::vector<std::unique_ptr<iceberg::FileReader>> idle_readers_;
  MemoryBudget::Reservation held_;
  int64_t held_bytes_ = 0;
  bool helpers_rest_ = true;
  std::vector<std::function<void()>> helpers_;  // Last, so that they end first.
};

}  // namespace lakepipe::query

#pragma once

#include <atomic>
#include <cstdint>

namespace lakepipe {

// Bytes that all writers together may hold in memory. Whoever finds it overdrawn flushes.
class MemoryBudget {
 public:
  explicit MemoryBudget(int64_t limit) : limit_(limit) {}

  // A part of `whole` with no limit of its own, which tells what its holders use.
  explicit MemoryBudget(MemoryBudget* whole) : limit_(whole->limit_), whole_(whole) {}

  int64_t limit() const { return limit_; }
  int64_t used() const { return used_; }

  // One holder's part of the budget. Not thread-safe.
  class Reservation {
   public:
    explicit Reservation(MemoryBudget& budget) : part_(budget), budget_(*budget.whole_) {
      ++budget_.holders_;
    }
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation() {
      Set(0);
      --budget_.holders_;
    }

    void Set(int64_t bytes) {
      budget_.used_ += bytes - bytes_;
      if (&part_ != &budget_) part_.used_ += bytes - bytes_;
      bytes_ = bytes;
    }
    // Only those above an even share give way, so that a busy flow cannot force tiny files on the rest.
    bool overdrawn() const {
      return budget_.used_ > budget_.limit_ && bytes_ * budget_.holders_ > budget_.limit_ / 2;
    }

   private:
    MemoryBudget& part_;
    MemoryBudget& budget_;
    int64_t bytes_ = 0;
  };

 private:
  int64_t limit_;
  MemoryBudget* whole_ = this;
  std::atomic<int64_t> used_ = 0;
  std::atomic<int64_t> holders_ = 0;
};

}  // namespace lakepipe

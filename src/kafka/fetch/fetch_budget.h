#pragma once

#include <cstdint>

namespace lakepipe::kafka {

// The bytes that all of the process's consumers together may fetch ahead.
void SetFetchBudget(int64_t bytes);
bool IsFetchBudgetOverdrawn();

// The part of it that one response, or one queue of librdkafka's, has.
class FetchReservation {
 public:
  // Takes `wanted`, or less if that is more than one in `divisor` of the bytes that are left.
  FetchReservation(int64_t wanted, int64_t divisor);
  FetchReservation(const FetchReservation&) = delete;
  FetchReservation& operator=(const FetchReservation&) = delete;
  ~FetchReservation() { Set(0); }

  int64_t bytes() const { return bytes_; }
  // To what is really held, whatever is left.
  void Set(int64_t bytes);

 private:
  int64_t bytes_ = 0;
};

}  // namespace lakepipe::kafka

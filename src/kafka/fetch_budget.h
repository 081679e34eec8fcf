#pragma once

#include <cstdint>

namespace lakepipe::kafka {

// The bytes that all of the process's consumers together may fetch ahead.
void SetFetchBudget(int64_t bytes);

// One consumer's part. librdkafka fixes a queue's size at the start, so each takes a fraction of what is
// left.
class FetchReservation {
 public:
  FetchReservation();
  FetchReservation(const FetchReservation&) = delete;
  FetchReservation& operator=(const FetchReservation&) = delete;
  ~FetchReservation();

  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_;
};

}  // namespace lakepipe::kafka

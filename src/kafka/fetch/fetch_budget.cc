#include "kafka/fetch/fetch_budget.h"

#include <algorithm>
#include <atomic>

namespace lakepipe::kafka {
namespace {

constexpr int64_t kLeastReservation = int64_t{64} << 10;

std::atomic<int64_t> fetch_budget = int64_t{128} << 20;
std::atomic<int64_t> reserved = 0;

}  // namespace

void SetFetchBudget(int64_t bytes) { fetch_budget = bytes; }
bool IsFetchBudgetOverdrawn() { return reserved > fetch_budget; }

FetchReservation::FetchReservation(int64_t wanted, int64_t divisor) {
  Set(std::min(wanted, std::max((fetch_budget - reserved) / divisor, kLeastReservation)));
}

void FetchReservation::Set(int64_t bytes) {
  reserved += bytes - bytes_;
  bytes_ = bytes;
}

}  // namespace lakepipe::kafka

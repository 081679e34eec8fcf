#include "kafka/fetch_budget.h"

#include <algorithm>
#include <atomic>

namespace lakepipe::kafka {
namespace {

constexpr int64_t kLeastBytes = int64_t{64} << 10;
constexpr int64_t kMostBytes = int64_t{8} << 20;
constexpr int64_t kFraction = 12;

std::atomic<int64_t> budget = kFraction * 2 * kMostBytes;
std::atomic<int64_t> taken = 0;

}  // namespace

void SetFetchBudget(int64_t bytes) { budget = bytes; }

FetchReservation::FetchReservation()
    : bytes_(std::clamp((budget - taken) / kFraction, kLeastBytes, kMostBytes)) {
  taken += bytes_;
}

FetchReservation::~FetchReservation() { taken -= bytes_; }

}  // namespace lakepipe::kafka

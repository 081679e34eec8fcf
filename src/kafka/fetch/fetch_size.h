#pragma once

#include <algorithm>
#include <deque>

#include "base/clock.h"

namespace lakepipe::kafka {

// How much to ask of a broker. One request is under way at a time, so a far or slow broker needs large ones,
// and with a near one they would only cost memory.
class FetchSize {
 public:
  static constexpr int64_t kLeast = int64_t{1} << 20;
  static constexpr int64_t kMost = int64_t{32} << 20;

  struct Outcome {
    bool was_full = false;
    bool was_awaited = false;         // There was nothing else to read meanwhile.
    SteadyClock::duration latency{};  // Until its first byte.
  };

  int64_t bytes() const { return bytes_; }

  void Note(const Outcome& outcome) {
    if (!outcome.was_full) {
      bytes_ = std::max(bytes_ / 2, kLeast);
      return;
    }
    latencies_.push_back(outcome.latency);
    if (latencies_.size() > kLatenciesKept) latencies_.pop_front();
    const int64_t useful = std::chrono::floor<Millis>(std::ranges::min(latencies_)).count() * kBytesPerMilli;
    bytes_ = std::clamp(std::min(outcome.was_awaited ? 2 * bytes_ : bytes_, useful), kLeast, kMost);
  }

 private:
  static constexpr size_t kLatenciesKept = 8;
  // More than one worker can load.
  static constexpr int64_t kBytesPerMilli = 400'000;

  int64_t bytes_ = kLeast;
  std::deque<SteadyClock::duration> latencies_;
};

}  // namespace lakepipe::kafka

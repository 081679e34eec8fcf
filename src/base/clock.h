#pragma once

#include <chrono>
#include <cstdint>

namespace lakepipe {

// The only readings of time that the server takes: steady for intervals, the wall for what is stored.
using SteadyClock = std::chrono::steady_clock;
using Millis = std::chrono::milliseconds;

inline int64_t NowMicros() {
  return std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}
inline int64_t NowMillis() { return NowMicros() / 1000; }

// One time limit shared by several blocking calls.
class Deadline {
 public:
  explicit Deadline(Millis timeout) : end_(SteadyClock::now() + timeout) {}

  bool passed() const { return SteadyClock::now() >= end_; }
  int remaining_millis() const {
    const auto left = std::chrono::ceil<Millis>(end_ - SteadyClock::now()).count();
    return left > 1 ? static_cast<int>(left) : 1;
  }

 private:
  SteadyClock::time_point end_;
};

}  // namespace lakepipe

#pragma once

#include <functional>
#include <string>

#include "base/clock.h"

// Runs the server's own threads one at a time, in an order and on a clock that a seed decides. The linker
// routes our code's locks, waits, threads, clocks and random numbers here, so that code runs unchanged.
namespace lakepipe::simulation {

// What follows the seed and the count in the command that replays a failure.
inline std::string replay_words;

// Returns a digest of every decision, which is the same for the same seed. `work` must join its threads.
uint64_t RunSeeded(uint64_t seed, const std::function<void()>& work);

// From 0 up to, but without, `bound`.
int64_t Random(int64_t bound);
inline bool Chance(int per_mille) { return Random(1000) < per_mille; }
// Other threads run meanwhile.
void Pause(std::chrono::microseconds time);

// Prints the seed and the reason, and exits.
[[noreturn]] void Fail(const std::string& reason);

// A server's life. A new thread belongs to the same one as the thread that starts it.
struct Process {
  bool is_dead = false;
  SteadyClock::time_point frozen_until;
};
Process*& CurrentProcess();

}  // namespace lakepipe::simulation

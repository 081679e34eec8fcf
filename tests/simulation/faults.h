#pragma once

#include <array>
#include <map>

#include "base/clock.h"
#include "base/error.h"
#include "scheduler.h"

namespace lakepipe::simulation {

// How often each thing has happened in all runs, to show that none has gone out of reach.
inline std::map<std::string, int64_t> tally;

// What may go wrong in one run. Each run has its own mix, since a fault that always happens hides the rest.
class Faults {
 public:
  enum Kind { kCrash, kFreeze, kFailedCall, kLostReply, kLateCommit, kFullDisk, kKinds };

  Faults() {
    constexpr std::array<int, kKinds> kMostPerMille = {8, 6, 30, 200, 200, 15};
    for (int kind = 0; kind < kKinds; ++kind)
      rates_[kind] = Chance(300) ? 0 : static_cast<int>(Random(kMostPerMille[kind]));
  }

  void End() { rates_ = {}; }

  bool Strikes(Kind kind) {
    constexpr std::array kNames = {"crashes",      "freezes",      "failed calls",
                                   "lost replies", "late commits", "full disks"};
    if (CurrentProcess() == nullptr || !Chance(rates_[kind])) return false;
    ++tally[kNames[kind]];
    return true;
  }

  // Comes before and after everything that a server does to the world. Returns false if it has died.
  bool Survives() {
    Process* process = CurrentProcess();
    if (process == nullptr) return true;
    Pause(std::chrono::microseconds(Random(Chance(50) ? 200'000 : 3000)));
    if (Strikes(kFreeze)) process->frozen_until = SteadyClock::now() + Millis(Random(5000));
    while (SteadyClock::now() < process->frozen_until) Pause(Millis(100));
    process->is_dead = process->is_dead || Strikes(kCrash);
    return !process->is_dead;
  }

  // Throws `code` if the call does not get through.
  void Call(ErrorCode code) {
    if (!Survives()) throw Error(code, "the process is dead");
    if (Strikes(kFailedCall)) throw Error(code, "a simulated failure");
  }

 private:
  std::array<int, kKinds> rates_{};
};

}  // namespace lakepipe::simulation

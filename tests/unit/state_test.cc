#include "flow/state.h"

#include <gtest/gtest.h>

namespace lakepipe::flow {
namespace {

TEST(State, OnlyARestartLeavesFailedOrFinished) {
  for (const State state : {State::kFailed, State::kFinished}) {
    for (int number = 0; number <= static_cast<int>(Event::kWorkersDown); ++number) {
      const auto event = static_cast<Event>(number);
      EXPECT_EQ(After(state, event),
                event == Event::kRestart ? std::optional(State::kScheduling) : std::nullopt);
    }
  }
}

TEST(State, EveryActiveStateCanBeStoppedAndCanFail) {
  for (auto state = State::kScheduling; IsActive(state);
       state = static_cast<State>(static_cast<int>(state) + 1)) {
    for (const Event stop : {Event::kStop, Event::kStopAtOnce})
      EXPECT_EQ(After(After(state, stop).value_or(state), Event::kWorkersDown), State::kStopped)
          << StateName(state);
    EXPECT_EQ(After(state, Event::kFailure), State::kFailed) << StateName(state);
  }
}

}  // namespace
}  // namespace lakepipe::flow

#include "flow/state.h"

#include <array>

#include "support/support.h"

namespace lakepipe::flow {
namespace {

using enum State;
using enum Event;

constexpr std::array kEvents = {kStop,    kStopAtOnce,  kWorkersUp,  kTrouble,
                                kFailure, kSourceEnded, kWorkersDown};
constexpr std::array kActiveStates = {kScheduling, kRunning, kRecovering, kCheckpointStopping, kStopping};

TEST(State, NoEventLeavesAStateThatHasEnded) {
  for (const State state : {kStopped, kFailed, kFinished}) {
    EXPECT_FALSE(IsActive(state));
    for (const Event event : kEvents) {
      const bool is_legal =
          event == kStop || event == kStopAtOnce || (state == kFinished && event == kWorkersDown);
      EXPECT_EQ(CodeOf([&] { EXPECT_EQ(After(state, event), state); }), is_legal ? "no error" : "internal");
    }
  }
}

TEST(State, EveryActiveStateCanBeStoppedAndCanFail) {
  for (const State state : kActiveStates) {
    EXPECT_TRUE(IsActive(state));
    for (const Event stop : {kStop, kStopAtOnce})
      EXPECT_EQ(After(After(state, stop), kWorkersDown), kStopped) << StateName(state);
    EXPECT_EQ(After(state, kFailure), kFailed) << StateName(state);
  }
}

TEST(State, NothingThatTheThreadMeetsTakesAStopBack) {
  for (const State state : {kCheckpointStopping, kStopping}) {
    for (const Event event : {kStop, kWorkersUp, kTrouble, kSourceEnded})
      EXPECT_EQ(After(state, event), state);
  }
}

TEST(State, AFlowThatNobodyHasStoppedCannotJustEnd) {
  for (const State state : {kScheduling, kRunning, kRecovering})
    EXPECT_EQ(CodeOf([&] { After(state, kWorkersDown); }), "internal") << StateName(state);
}

}  // namespace
}  // namespace lakepipe::flow

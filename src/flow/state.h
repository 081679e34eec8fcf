#pragma once

#include <optional>
#include <string_view>

namespace lakepipe::flow {

// The life of a flow. Pipelines show these names; pipes show fewer. Nodes exchange the numbers.
enum class State {
  kCreated,
  kScheduling,
  kRunning,
  kRecovering,
  kCheckpointStopping,
  kStopping,
  kStopped,
  kFailed,
  kFinished
};

enum class Event {
  // Asked for by a user.
  kStart,
  kRestart,
  kStop,  // After committing the batch in hand.
  kStopAtOnce,
  // Met by the flow.
  kWorkersUp,
  kTrouble,
  kFailure,
  kSourceEnded,
  kWorkersDown,
};

// Nothing where the event changes nothing, or is not allowed.
std::optional<State> After(State state, Event event);

// Whether a flow's thread is at work in that state.
bool IsActive(State state);

std::string_view StateName(State state);

}  // namespace lakepipe::flow

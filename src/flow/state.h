#pragma once

#include <string_view>

// The life of a flow, and every step that it may take.
namespace lakepipe::flow {

// Pipelines show these by name; pipes show fewer. Nodes exchange the numbers.
enum class State {
  kCreated = 0,
  kScheduling = 1,
  kRunning = 2,
  kRecovering = 3,
  kCheckpointStopping = 4,
  kStopping = 5,
  kStopped = 6,
  kFailed = 7,
  kFinished = 8,
};

enum class Event {
  // Asked for, at any time.
  kStop,  // After committing the batch in hand.
  kStopAtOnce,
  // Met by the flow's thread.
  kWorkersUp,
  kTrouble,
  kFailure,
  kSourceEnded,
  kWorkersDown,
};

// Throws kInternal for an event that cannot happen in that state.
State After(State state, Event event);
// Whether a flow's thread is at work in that state.
bool IsActive(State state);
std::string_view StateName(State state);

}  // namespace lakepipe::flow

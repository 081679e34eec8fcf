#include "flow/state.h"

#include "base/enum_names.h"

namespace lakepipe::flow {
namespace {

using enum State;
using enum Event;

struct Transition {
  Event event;
  std::vector<State> from;
  std::optional<State> to;  // Nothing where the state stays.
};

const Transition kTransitions[] = {
    {kStop, {kScheduling, kRunning, kRecovering}, kCheckpointStopping},
    {kStop, {kCheckpointStopping, kStopping, kStopped, kFailed, kFinished}},
    {kStopAtOnce, {kScheduling, kRunning, kRecovering, kCheckpointStopping}, kStopping},
    {kStopAtOnce, {kStopping, kStopped, kFailed, kFinished}},
    {kWorkersUp, {kScheduling, kRunning, kRecovering}, kRunning},
    {kTrouble, {kScheduling, kRunning, kRecovering}, kRecovering},
    {kSourceEnded, {kScheduling, kRunning, kRecovering}, kFinished},
    // The thread goes on for a moment after a stop has been asked for.
    {kWorkersUp, {kCheckpointStopping, kStopping}},
    {kTrouble, {kCheckpointStopping, kStopping}},
    {kSourceEnded, {kCheckpointStopping, kStopping}},
    {kFailure, {kScheduling, kRunning, kRecovering, kCheckpointStopping, kStopping}, kFailed},
    {kWorkersDown, {kCheckpointStopping, kStopping}, kStopped},
    {kWorkersDown, {kFinished}},
};

constexpr auto kStateNames = NamesOf<State>({{kCreated, "Created"},
                                             {kScheduling, "Scheduling"},
                                             {kRunning, "Running"},
                                             {kRecovering, "Recovering"},
                                             {kCheckpointStopping, "CheckpointStopping"},
                                             {kStopping, "Stopping"},
                                             {kStopped, "Stopped"},
                                             {kFailed, "Failed"},
                                             {kFinished, "Finished"}});
constexpr auto kEventNames = NamesOf<Event>({{kStop, "Stop"},
                                             {kStopAtOnce, "StopAtOnce"},
                                             {kWorkersUp, "WorkersUp"},
                                             {kTrouble, "Trouble"},
                                             {kFailure, "Failure"},
                                             {kSourceEnded, "SourceEnded"},
                                             {kWorkersDown, "WorkersDown"}});

}  // namespace

State After(State state, Event event) {
  for (const Transition& transition : kTransitions) {
    if (transition.event == event && std::ranges::contains(transition.from, state))
      return transition.to.value_or(state);
  }
  throw Error(kInternal, "a flow that is {} cannot meet the event {}", StateName(state),
              kEventNames.Of(event));
}

bool IsActive(State state) {
  return std::ranges::contains(std::array{kScheduling, kRunning, kRecovering, kCheckpointStopping, kStopping},
                               state);
}

std::string_view StateName(State state) { return kStateNames.Of(state); }

}  // namespace lakepipe::flow

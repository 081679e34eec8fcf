#include "flow/state.h"

#include <algorithm>
#include <array>
#include <vector>

namespace lakepipe::flow {
namespace {

using enum State;
using enum Event;

struct Transition {
  Event event;
  std::vector<State> from;
  State to;
};

// Every legal transition. A start during a stop takes effect when the stop is over.
const Transition kTransitions[] = {
    {kStart, {kCreated, kStopped}, kScheduling},
    {kRestart, {kFailed, kFinished}, kScheduling},
    {kStop, {kCreated}, kStopped},
    {kStop, {kScheduling, kRunning, kRecovering}, kCheckpointStopping},
    {kStopAtOnce, {kCreated}, kStopped},
    {kStopAtOnce, {kScheduling, kRunning, kRecovering, kCheckpointStopping}, kStopping},
    {kWorkersUp, {kScheduling, kRecovering}, kRunning},
    {kTrouble, {kScheduling, kRunning}, kRecovering},
    {kFailure, {kCreated, kScheduling, kRunning, kRecovering, kCheckpointStopping, kStopping}, kFailed},
    {kSourceEnded, {kScheduling, kRunning, kRecovering}, kFinished},
    {kWorkersDown, {kCheckpointStopping, kStopping}, kStopped},
};

}  // namespace

std::optional<State> After(State state, Event event) {
  for (const Transition& transition : kTransitions) {
    if (transition.event == event && std::ranges::contains(transition.from, state)) return transition.to;
  }
  return std::nullopt;
}

bool IsActive(State state) { return state > kCreated && state < kStopped; }

std::string_view StateName(State state) {
  static constexpr std::array kNames = {
      "Created",  "Scheduling", "Running", "Recovering", "CheckpointStopping",
      "Stopping", "Stopped",    "Failed",  "Finished"};
  return kNames.at(static_cast<size_t>(state));
}

}  // namespace lakepipe::flow

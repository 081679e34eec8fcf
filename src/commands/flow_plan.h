#pragma once

#include "flow/spec.h"
#include "store/definitions.h"

namespace lakepipe::commands {

struct Context;

// What the definition of a pipe or a pipeline asks of its flow.
struct FlowPlan {
  enum class Mode { kRun, kPause, kStop, kStopAtOnce };  // A wish can run one that is paused.

  std::string id;
  std::string_view kind;
  store::ObjectName name;
  std::string version;   // Differs after any change of the definition.
  std::string revision;  // Differs when the flow itself would.
  Mode mode = Mode::kRun;
  bool is_stopping = false;  // The definition waits for RecordStop().
  std::string cluster;
  store::TableLink target;
  std::string position_key;
  std::function<flow::Spec()> spec;
};

std::optional<FlowPlan> FindPlan(Context& context, const std::string& id);
std::vector<FlowPlan> AllPlans(Context& context);

// These leave alone a definition that has changed since `plan` was made.
// Stores that the flow has failed or, without an error, finished.
void RecordEnd(Context& context, const FlowPlan& plan, const std::optional<Error>& failure);
// Stores that no node can commit any more.
void RecordStop(Context& context, const FlowPlan& plan);

}  // namespace lakepipe::commands

#include "statements/flows/refresh.h"

#include "flow/position/lineage.h"
#include "flow/position/log_checks.h"
#include "planning/sources/flow_source.h"

namespace lakepipe::statements {
namespace {

constexpr Millis kRefreshPollInterval{20};

void RequireNotFailed(const store::Flow& flow, ErrorCode code) {
  if (flow.has_failed()) throw Error(code, "the {} is FAILED: {}", flow.kind(), flow.outcome.failure);
}

// For a flow that is on no node. Another statement may be replacing it, and then the wait goes on.
bool HasFinished(store::Definitions& definitions, const store::Flow& flow) {
  const auto now = definitions.FindById<store::Flow>(flow.id);
  if (!now) throw Error(kNotFound, "the {} was dropped before it had caught up", flow.kind());
  RequireNotFailed(*now, CodeNamed(now->outcome.failure_code));
  if (now->has_ended()) return true;
  if (now->should_run() || !flow.should_run()) return false;
  throw Error(kCancelled, "the {} was paused before it had caught up", flow.kind());
}

// If `ends` are those of its source, it waits until the flow has finished.
void AwaitCommit(Context& context, const store::Flow& flow, const kafka::Offsets& ends, bool finishes) {
  const control::Supervisor::HeldRequest request(
      context.supervisor, {.flow = flow.id, .resumes = !flow.should_run(), .commit_up_to = ends});
  const std::string& virtual_cluster = flow.policy.virtual_cluster;
  // Trouble from before the call may be over, so it gets some time to clear.
  for (const Deadline grace(limits::kKafkaTimeout);; std::this_thread::sleep_for(kRefreshPollInterval)) {
    const auto report = context.supervisor.ReportOf(flow.id);
    if (!finishes && report && report->has_position && flow::Reached(report->committed, ends)) return;
    Cancellation::Check();
    if (!report && HasFinished(context.definitions, flow)) return;
    if (!grace.passed()) continue;
    if (const auto trouble = report ? report->trouble : context.nodes.WhyUnserved(virtual_cluster))
      throw Error(*trouble);
    if (context.pools.Named(virtual_cluster)->is_suspended())
      throw Error(kInvalid, "the virtual cluster is suspended").Hint("Resume it");
  }
}

}  // namespace

void Refresh(Invocation& call, const store::Flow& flow) {
  if (flow.outcome.kind == store::Outcome::Kind::kFinished) {
    call.warnings.emplace_back("the pipeline is Finished. RESTART PIPELINE loads what has come since");
    return;
  }
  const planning::FlowTopic source = planning::TopicOf(call.environment, flow);
  const auto broker = planning::BrokerOf(call.environment, flow);
  const Deadline deadline(limits::kKafkaTimeout);
  const kafka::Topic topic = broker->Describe(source.name, deadline);
  kafka::Offsets ends = broker->Latest(topic, deadline);
  for (auto& [partition, end] : ends) {
    if (source.has_end) end = std::min(end, flow::OffsetIn(flow.source.end_offsets, partition));
  }
  RequireNotFailed(flow, kInvalid);

  // The flow would notice these only at its next probe, and believe until then that it has caught up.
  const flow::Position position =
      flow::RequirePosition(planning::TargetTableOf(call.environment, flow), flow.position_key);
  flow::CheckSameTopic(position, topic);
  if (position.lineage.rolled_back) call.context.supervisor.HaltBriefly(flow.id);

  AwaitCommit(call.context, flow, ends, source.has_end && flow::Reached(ends, flow.source.end_offsets));
  // So that it is stopped again when this returns.
  if (!flow.should_run()) call.context.supervisor.HaltBriefly(flow.id);
}

}  // namespace lakepipe::statements

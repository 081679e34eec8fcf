#include "commands/flow_plan.h"

#include "base/ids.h"
#include "commands/pipe_options.h"
#include "commands/pipelines.h"
#include "commands/pipes.h"

namespace lakepipe::commands {
namespace {

using Mode = FlowPlan::Mode;
using Status = store::Pipe::Status;
using End = store::Pipeline::End;
using StopMode = store::Pipeline::StopMode;

std::string WayOut(const store::Pipe& pipe, const Error& error) {
  const std::string alter = "ALTER PIPE " + QuoteFullName(pipe.name);
  if (error.code() == kDataLoss) {
    // Unless the error says why they mean nothing any more, the healthy partitions keep their offsets.
    const char* reset = error.hint().empty() ? "valid" : "earliest";
    return fmt::format(
        "To go on from what the topic has now: {} SET RESET_KAFKA_GROUP_OFFSETS = '{}', "
        "PIPE_EXECUTION_PAUSED = false",
        alter, reset);
  }
  if (error.code() == kBadValue) {
    return fmt::format(
        "Mend the query with CREATE OR REPLACE PIPE, or let bad records go to system.dead_letters by raising "
        "MAX_SKIP_BATCH_COUNT_ON_ERROR or read_kafka's argument 11; then run {} SET PIPE_EXECUTION_PAUSED = "
        "false",
        alter);
  }
  return fmt::format("When that is mended, run {} SET PIPE_EXECUTION_PAUSED = false", alter);
}

std::string WayOut(const store::Pipeline& pipeline, const Error& error) {
  const std::string name = QuoteFullName(pipeline.name);
  std::string first = "When that is mended,";
  if (error.code() == kDataLoss) {
    // Unless the error says why they mean nothing any more, the healthy partitions keep their offsets.
    first = fmt::format(
        "To go on from what the topic has now, run ALTER STREAMING PIPELINE {} SET (reset_offsets = '{}'), "
        "then",
        name, error.hint().empty() ? "valid" : "earliest");
  } else if (error.code() == kBadValue) {
    first = "Mend the query or the source with CREATE OR REPLACE STREAMING PIPELINE, or";
  }
  return fmt::format("{} run RESTART PIPELINE {}", first, name);
}

std::string RevisionOf(store::Pipe pipe) {
  pipe.status = {};
  pipe.failure = pipe.failure_code = "";
  pipe.modified_ms = 0;
  return Digest(store::Definitions::Text(pipe));
}

std::string RevisionOf(store::Pipeline pipeline) {
  pipeline.stop_mode = {};
  pipeline.is_stopping = false;
  pipeline.end = {};
  pipeline.failure = "";
  pipeline.modified_ms = 0;
  return Digest(store::Definitions::Text(pipeline));
}

FlowPlan PlanOf(Context& context, const store::Pipe& pipe) {
  return {.id = pipe.id,
          .kind = store::Pipe::kKind,
          .name = pipe.name,
          .version = Digest(store::Definitions::Text(pipe)),
          .revision = RevisionOf(pipe),
          .mode = pipe.status == Status::kRunning  ? Mode::kRun
                  : pipe.status == Status::kPaused ? Mode::kPause
                                                   : Mode::kStop,
          .cluster = ClusterOf(pipe),
          .target = pipe.target,
          .position_key = pipe.position_key,
          .spec = [&context, pipe] { return SpecOf(context, pipe); }};
}

FlowPlan PlanOf(Context& context, const store::Pipeline& pipeline) {
  const bool runs = pipeline.stop_mode == StopMode::kNone && pipeline.end == End::kNone;
  return {.id = pipeline.id,
          .kind = store::Pipeline::kKind,
          .name = pipeline.name,
          .version = Digest(store::Definitions::Text(pipeline)),
          .revision = RevisionOf(pipeline),
          .mode = runs                                         ? Mode::kRun
                  : pipeline.stop_mode == StopMode::kImmediate ? Mode::kStopAtOnce
                                                               : Mode::kStop,
          .is_stopping = pipeline.is_stopping,
          .cluster = pipeline.cluster,
          .target = pipeline.target,
          .position_key = PositionKey(pipeline),
          .spec = [&context, pipeline] { return SpecOf(context, pipeline); }};
}

}  // namespace

std::optional<FlowPlan> FindPlan(Context& context, const std::string& id) {
  if (const auto pipe = context.definitions.FindById<store::Pipe>(id)) return PlanOf(context, *pipe);
  if (const auto pipeline = context.definitions.FindById<store::Pipeline>(id))
    return PlanOf(context, *pipeline);
  return std::nullopt;
}

std::vector<FlowPlan> AllPlans(Context& context) {
  std::vector<FlowPlan> plans;
  for (const auto& pipe : context.definitions.List<store::Pipe>()) plans.push_back(PlanOf(context, pipe));
  for (const auto& pipeline : context.definitions.List<store::Pipeline>())
    plans.push_back(PlanOf(context, pipeline));
  return plans;
}

void RecordEnd(Context& context, const FlowPlan& plan, const std::optional<Error>& failure) {
  if (plan.kind == store::Pipe::kKind) {
    return context.definitions.Amend<store::Pipe>(plan.name, [&](store::Pipe& pipe) {
      if (RevisionOf(pipe) != plan.revision || pipe.status == Status::kFailed) return false;
      pipe.status = Status::kFailed;
      pipe.failure = fmt::format("{}. {}", failure.value().Describe(), WayOut(pipe, *failure));
      pipe.failure_code = CodeName(failure->code());
      return true;
    });
  }
  context.definitions.Amend<store::Pipeline>(plan.name, [&](store::Pipeline& pipeline) {
    if (RevisionOf(pipeline) != plan.revision || pipeline.end != End::kNone) return false;
    pipeline.end = failure ? End::kFailed : End::kFinished;
    pipeline.failure = failure ? fmt::format("{}. {}", failure->Describe(), WayOut(pipeline, *failure)) : "";
    return true;
  });
}

void RecordStop(Context& context, const FlowPlan& plan) {
  context.definitions.Amend<store::Pipeline>(plan.name, [&](store::Pipeline& pipeline) {
    return PlanOf(context, pipeline).version == plan.version && std::exchange(pipeline.is_stopping, false);
  });
}

}  // namespace lakepipe::commands

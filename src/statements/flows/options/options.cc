#include "statements/flows/options/options.h"

#include "planning/core/options.h"
#include "statements/admin/virtual_clusters.h"
#include "statements/flows/options/pipe_options.h"
#include "statements/kafka/start_warnings.h"

namespace lakepipe::statements {
namespace {

// False for an option that CREATE and ALTER do not share.
bool ApplyPipelineOption(Invocation& call, const sql::Option& option, store::CommitPolicy& policy) {
  const std::string key = Lower(option.key);
  if (key == "parallelism") {
    const bool follows_cluster = EqualsIgnoreCase(option.value, "auto");
    policy.workers =
        follows_cluster
            ? 0
            : static_cast<int>(planning::IntegerOption(option, 1, limits::kVirtualClusterThreads));
  } else if (key == "checkpoint_interval") {
    policy.interval_micros = planning::DurationOption(option, "100 ms", "1 day");
  } else if (key == "virtual_cluster") {
    policy.virtual_cluster = VirtualClusterOption(call, option);
  } else {
    return false;
  }
  return true;
}

Asked ReadNewPipelineOptions(Invocation& call, const sql::Options& options, store::Flow& pipeline) {
  planning::CheckOptions(options);
  Asked asked;
  for (const sql::Option& option : options) {
    const auto apply_setting = [&] {
      return planning::ApplySetting(pipeline.query.settings, Lower(option.key), option.value);
    };
    if (EqualsIgnoreCase(option.key, "start_paused")) {
      if (planning::BooleanOption(option)) asked.desired = store::DesiredState::kStopped;
    } else if (!ApplyPipelineOption(call, option, pipeline.policy) && !Located(option.span, apply_setting)) {
      planning::RefuseOption(option, {"parallelism", "checkpoint_interval", "start_paused", "virtual_cluster",
                                      "cz.sql.timezone", "cz.sql.cast.mode"});
    }
  }
  return asked;
}

flow::Reset PipelineResetOf(Invocation& call, const sql::Option& option) {
  if (const auto start =
          planning::ParseStart(option.value, TimeZone::Named(call.session.settings.time_zone))) {
    CheckStartTime(call, "reset_offsets", *start);
    return *start;
  }
  if (EqualsIgnoreCase(Trim(option.value), "valid")) return {flow::Reset::kValid};
  throw Error(kInvalid, "reset_offsets cannot be '{}'", Excerpt(option.value))
      .Hint(
          "Use valid, earliest, latest, or a time such as '2025-01-25 07:21:28' or, in milliseconds, "
          "1737789688000")
      .At(option.span);
}

}  // namespace

Asked ReadCreateOptions(Invocation& call, const sql::CreateFlow& statement, store::Flow& flow) {
  flow.spelling = statement.spelling;
  flow.query.settings = flow.written.session = call.session.settings;
  const std::string& virtual_cluster = call.session.virtual_cluster;
  if (flow.spelling == sql::FlowSpelling::kPipeline) {
    flow.policy = {.interval_micros = 10 * kMicrosPerSecond,
                   .max_bad_records = INT64_MAX,
                   .virtual_cluster = virtual_cluster};
    return ReadNewPipelineOptions(call, statement.options, flow);
  }
  flow.policy = {
      .interval_micros = 60 * kMicrosPerSecond, .max_error_batches = 30, .virtual_cluster = virtual_cluster};
  if (virtual_cluster != store::kDefaultVirtualCluster)
    flow.written.options[kVirtualClusterOption] = virtual_cluster;
  return ReadPipeOptions(call, statement.options, flow);
}

Asked ReadAlterOptions(Invocation& call, const sql::Options& options, store::Flow& flow) {
  if (flow.spelling == sql::FlowSpelling::kPipe) return ReadPipeOptions(call, options, flow);
  planning::CheckOptions(options);
  Asked asked;
  for (const sql::Option& option : options) {
    if (EqualsIgnoreCase(option.key, "stop_mode")) {
      asked.desired = kStopModes.Find(planning::ChoiceOption(option, kStopModes.All()));
    } else if (EqualsIgnoreCase(option.key, "reset_offsets")) {
      asked.reset = PipelineResetOf(call, option);
      asked.reset_span = option.span;
    } else if (!ApplyPipelineOption(call, option, flow.policy)) {
      planning::RefuseOption(
          option, {"parallelism", "checkpoint_interval", "virtual_cluster", "stop_mode", "reset_offsets"});
    }
  }
  return asked;
}

}  // namespace lakepipe::statements

#include "control/flow_health.h"

#include <ranges>

#include "base/limits.h"
#include "flow/position/lineage.h"
#include "flow/position/log_checks.h"
#include "planning/sources/flow_source.h"
#include "planning/tables/names.h"

namespace lakepipe::control {
namespace {

kafka::Offsets MeasureLag(kafka::Broker& broker, const flow::Position& position) {
  const Deadline deadline(limits::kKafkaProbeTimeout);
  const kafka::Topic topic = broker.Describe(position.source.topic, deadline);
  flow::CheckSameTopic(position, topic);
  kafka::Offsets lags = broker.Latest(topic, deadline);
  for (auto& [partition, lag] : lags) lag = std::max<int64_t>(lag - position.OffsetOf(partition), 0);
  return lags;
}

}  // namespace

std::optional<int64_t> FlowHealth::total_lag() const {
  if (!lags) return std::nullopt;
  return std::ranges::fold_left(*lags | std::views::values, int64_t{0}, std::plus());
}

std::optional<int64_t> FlowHealth::last_batch_micros() const {
  if (!position || position->activity.last_batch_ms == 0) return std::nullopt;
  return position->activity.last_batch_ms * 1000;
}

FlowHealth Examine(const planning::Environment& environment, Supervisor& supervisor, const store::Flow& flow,
                   Examination examination) {
  FlowHealth health{.status = supervisor.StatusOf(flow), .pool_threads = supervisor.ThreadsFor(flow)};
  if (examination == Examination::kLocal && !flow.target.table.name.catalog.empty()) return health;
  std::optional<iceberg::Table> target;
  try {
    target = planning::TargetTableOf(environment, flow);
    health.position = flow::RequirePosition(*target, flow.position_key);
    if (examination == Examination::kLocal) return health;
    const auto broker = planning::BrokerOf(environment, flow);
    health.kafka_reader = broker->DescribeReader(health.position->source.topic);
    health.lags = MeasureLag(*broker, *health.position);
    health.warning = flow::RetentionWarning(*health.position, *health.lags, *broker);
  } catch (const Error& error) {
    if (!target && error.code() == kNotFound) health.lost_target = error.Describe();
    if (health.status.error.empty()) health.status.error = error.Describe();
  }
  return health;
}

}  // namespace lakepipe::control

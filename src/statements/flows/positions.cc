#include "statements/flows/positions.h"

#include "base/ids.h"
#include "flow/position/lineage.h"
#include "flow/position/overlap.h"
#include "flow/position/position_format.h"
#include "flow/position/position_key.h"
#include "planning/sources/flow_source.h"
#include "planning/sources/sources.h"
#include "planning/sources/streams.h"
#include "statements/kafka/start_warnings.h"

namespace lakepipe::statements {
namespace {

// Which position a new flow takes, and where that starts if the table does not have it yet.
struct Origin {
  std::string key;
  flow::Reset reset;
  std::optional<flow::Position> fallback;
};

bool ReadsSameKafka(const planning::Environment& environment, const store::Flow& other,
                    const store::Flow& pipe, const kafka::Topic& topic) try {
  if (flow::ShareABroker(other.source.brokers, pipe.source.brokers)) return true;
  // One Kafka cluster can have several addresses.
  const auto position =
      flow::LastWrittenPosition(planning::TargetTableOf(environment, other), other.position_key);
  return position && !topic.id.empty() && position->source.topic_id == topic.id;
} catch (const Error& error) {
  if (error.code() != kNotFound) throw;
  return false;
}

void RequireOwnPosition(const planning::Environment& environment, const store::Flow& pipe,
                        const planning::KafkaInput& input, const kafka::Topic& topic) {
  for (const auto& other : environment.definitions.List<store::Flow>()) {
    if (input.stream && other.source.name == pipe.source.name) {
      throw Error(kInUse, "pipe {} already reads this table stream", other.name.ToString())
          .Hint("Create a second stream on the same table");
    }
    // Streams keep their own positions, so several may share their table's group.
    const bool both_streams = input.stream && flow::IsKeyOfStream(other.position_key);
    if (other.source.topic == pipe.source.topic && other.source.group == pipe.source.group && !both_streams &&
        ReadsSameKafka(environment, other, pipe, topic)) {
      throw Error(kInUse, "pipe {} already reads topic '{}' with group '{}'", other.name.ToString(),
                  pipe.source.topic, pipe.source.group)
          .Hint("Give each pipe a group id of its own");
    }
  }
}

// That of its topic and group, in its own Kafka cluster.
std::string KeyForTopic(const planning::Environment& environment, const store::Flow& pipe,
                        const iceberg::Table& table, const kafka::Topic& topic) {
  const flow::GroupKey group{pipe.source.topic, pipe.source.group};
  std::set<std::string> in_use;
  for (const auto& other : environment.definitions.List<store::Flow>()) {
    if (other.target.table.uuid == pipe.target.table.uuid) in_use.insert(other.position_key);
  }
  // A topic that was created again in the same Kafka cluster is for the user to settle, with a reset.
  std::optional<std::string> of_same_kafka;
  for (const std::string& key : flow::PositionKeys(table)) {
    if (!group.Matches(key) || in_use.contains(key)) continue;
    const flow::Position position = flow::LastWrittenPosition(table, key).value_or(flow::Position());
    if (flow::IsSameSource(position, topic, pipe.source.brokers)) return key;
    if (position.source.topic == topic.name &&
        (position.source.brokers.empty() || flow::ShareABroker(position.source.brokers, pipe.source.brokers)))
      of_same_kafka = key;
  }
  if (of_same_kafka) return *of_same_kafka;
  if (!flow::LastWrittenPosition(table, group.Plain())) return group.Plain();
  return group.With(Digest(pipe.source.brokers + topic.id));
}

// Format version 1 had the name only in the ledger.
std::string NameOfLoader(const iceberg::Table& table, const std::string& key,
                         const flow::Position& position) {
  std::string name = position.owner.flow;
  table.metadata->VisitAncestors([&](const iceberg::Snapshot& snapshot) {
    if (name.empty() && flow::WritesPosition(snapshot, key)) name = flow::FlowOf(snapshot);
    return name.empty();
  });
  return name;
}

// The key of the position that a dropped pipeline of this name has left for this topic, if there is one.
std::optional<std::string> KeyOfDroppedPipeline(Invocation& call, const ObjectName& name,
                                                const iceberg::Table& table, const kafka::Topic& topic,
                                                const std::string& brokers) {
  std::map<int64_t, std::string> keys;  // By the time of their last batch.
  for (const std::string& key : flow::PositionKeys(table)) {
    const auto position = flow::IsKeyOfPipeline(key) ? flow::LastWrittenPosition(table, key) : std::nullopt;
    if (!position || !flow::IsSameSource(*position, topic, brokers) ||
        NameOfLoader(table, key, *position) != store::FullName(name))
      continue;
    try {
      flow::RequirePosition(table, key);
      keys[position->activity.last_batch_ms] = key;
    } catch (const Error& error) {
      if (error.code() != kDataLoss) throw;
      if (flow::IsUnproven(table, key))
        call.warnings.push_back("it starts afresh, unlike the dropped pipeline of its name: " +
                                error.message());
    }
  }
  return keys.empty() ? std::nullopt : std::optional(keys.rbegin()->second);
}

Origin OriginOfSource(Invocation& call, const store::Flow& flow, const store::Connector& source,
                      const iceberg::Table& table, const kafka::Topic& topic,
                      const kafka::ClientSettings& settings) {
  if (auto inherited = KeyOfDroppedPipeline(call, flow.name, table, topic, settings.brokers))
    return {*std::move(inherited)};
  return {flow::KeyOfPipeline(flow.id),
          planning::StartOf(source, TimeZone::Named(flow.query.settings.time_zone))};
}

// A user may have the right to a topic and none to any group, which loading does not need.
flow::Reset StartWithoutGroup(Invocation& call, const kafka::ClientSettings& settings, const Error& denial) {
  const std::string& policy = settings.start_without_offsets;
  if (policy == "error") throw Error(denial).Hint("{}, or set RESET_KAFKA_GROUP_OFFSETS", denial.hint());
  call.warnings.push_back(fmt::format(
      "this Kafka user has no right to group '{}', so the pipe starts at the {} offsets whatever the group "
      "holds, and lag monitors will not see it. Grant READ on the group to change that",
      settings.group, policy));
  return {policy == "earliest" ? flow::Reset::kEarliest : flow::Reset::kLatest};
}

Origin OriginOfStream(Invocation& call, const store::Flow& flow, store::Stream stream,
                      const std::optional<flow::Reset>& reset) {
  planning::MovePosition(call.environment, stream, flow.target.table);
  return {planning::PositionKey(stream), reset.value_or(flow::Reset()),
          planning::CurrentPosition(call.environment, call.context.dead_letters, stream)};
}

std::string HowToLoadAll(const store::Flow& flow, std::string_view when) {
  const std::string name = store::QuoteFullName(flow.name);
  if (flow.spelling == sql::FlowSpelling::kPipeline)
    return fmt::format("stop it and run ALTER STREAMING PIPELINE {} SET (reset_offsets = 'earliest'){}", name,
                       when);
  return fmt::format(
      "run ALTER PIPE {} SET PIPE_EXECUTION_PAUSED = true, RESET_KAFKA_GROUP_OFFSETS = 'earliest'{}, and "
      "resume it",
      name, when);
}

}  // namespace

void EstablishFirstPosition(Invocation& call, store::Flow& flow, const planning::KafkaInput& input,
                            const std::optional<flow::Reset>& reset, kafka::Broker& broker,
                            const kafka::Topic& topic) {
  const iceberg::Table table = planning::TargetTableOf(call.environment, flow);
  const kafka::ClientSettings settings = planning::TopicOf(call.environment, flow).settings;
  if (!input.source) RequireOwnPosition(call.environment, flow, input, topic);
  Origin origin = input.source   ? OriginOfSource(call, flow, *input.source, table, topic, settings)
                  : input.stream ? OriginOfStream(call, flow, *input.stream, reset)
                                 : Origin{KeyForTopic(call.environment, flow, table, topic),
                                          reset.value_or(flow::Reset())};
  flow.position_key = origin.key;
  const bool is_new = !origin.fallback && !flow::LastWrittenPosition(table, origin.key);
  bool lacks_offsets = false;
  try {
    lacks_offsets =
        is_new && !origin.reset.overrides_position() &&
        std::cmp_less(broker.GroupOffsets(topic, Deadline(limits::kKafkaTimeout)).size(), topic.partitions);
  } catch (const Error& error) {
    // A source reads the group's offsets only if it is told to.
    if (error.code() != kForbidden || input.source) throw;
    origin.reset = StartWithoutGroup(call, settings, error);
  }
  if (lacks_offsets && input.source) {
    call.warnings.push_back(fmt::format("group '{}' has no offset for some partitions, which start at {}",
                                        settings.group, settings.start_without_offsets));
  }
  RenewEnd(call.environment, flow);

  flow::Position position;
  try {
    position = flow::EstablishPosition(table, origin.key, broker, settings, topic, origin.reset,
                                       origin.fallback, store::FullName(flow.name));
  } catch (const Error& error) {
    if (error.code() != kDataLoss || input.source) throw;
    throw Error(error).Hint("Say where to start, such as RESET_KAFKA_GROUP_OFFSETS = 'earliest'");
  }
  if (input.source && !is_new) {
    call.warnings.push_back(
        fmt::format("it goes on from the position that the dropped pipeline of this name left in table {}, "
                    "after {} record(s), whatever source.offset says. To load the topic again, {}",
                    table.name.ToString(), position.activity.totals.read, HowToLoadAll(flow, "")));
  }
  if (origin.reset.kind == flow::Reset::kLatest ||
      (lacks_offsets && settings.start_without_offsets == "latest"))
    WarnOfPassedRecords(call, broker, topic, position, HowToLoadAll(flow, " before it has loaded any"));
  WarnOfOverlaps(call, table, position);
}

void ResetPosition(const planning::Environment& environment, const store::Flow& flow,
                   const flow::Reset& reset) try {
  const planning::FlowTopic source = planning::TopicOf(environment, flow);
  const auto broker = planning::BrokerOf(environment, flow);
  const kafka::Topic topic = broker->Describe(source.name, Deadline(limits::kKafkaTimeout));
  flow::EstablishPosition(planning::TargetTableOf(environment, flow), flow.position_key, *broker,
                          source.settings, topic, reset, std::nullopt, store::FullName(flow.name));
} catch (const Error& error) {
  if (error.code() != kDataLoss) throw;
  throw Error(error).Hint("Reset to 'earliest', 'latest' or a time instead");
}

void RenewEnd(const planning::Environment& environment, store::Flow& flow) {
  const planning::FlowTopic source = planning::TopicOf(environment, flow);
  if (!source.has_end) return;
  const auto broker = kafka::Connect(source.settings);
  const Deadline deadline(limits::kKafkaTimeout);
  flow.source.end_offsets = broker->Latest(broker->Describe(source.name, deadline), deadline);
}

}  // namespace lakepipe::statements

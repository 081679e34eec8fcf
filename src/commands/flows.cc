#include "commands/flows.h"

#include <nlohmann/json.hpp>
#include <ranges>

#include "base/limits.h"
#include "base/log.h"
#include "flow/replay.h"

namespace lakepipe::commands {
namespace {

Result ResultOf(const flow::ReplayResult& result) {
  using query::Type;
  return OneRow({{"replayed", Type::kBigInt},
                 {"rows_inserted", Type::kBigInt},
                 {"still_open", Type::kBigInt},
                 {"first_error", Type::kString}},
                {result.closed, result.rows_inserted, result.still_open,
                 result.first_error.empty() ? Cell() : result.first_error});
}

}  // namespace

Strings FlowsReading(Context& context, const ObjectName& table) {
  Strings readers;
  const auto add = [&]<typename T>(const std::vector<T>& flows) {
    for (const T& flow : flows) {
      if (std::ranges::contains(flow.tables_read, table))
        readers.push_back(fmt::format("{} {}", T::kKind, flow.name.ToString()));
    }
  };
  add(context.definitions.List<store::Pipe>());
  add(context.definitions.List<store::Pipeline>());
  return readers;
}

void DeliverLetters(Context& context, const store::TableLink& target, const std::string& position_key) try {
  const iceberg::Table table = RequireLinked(context, target, "");
  if (const auto position = flow::ReadPosition(table, position_key))
    context.dead_letters.Deliver(table, position_key, *position);
} catch (const Error& error) {
  // The letters stay named in the position.
  if (error.code() != kNotFound)
    LogWarning(fmt::format("dead letters of {}: {}", target.name.ToString(), error.message()));
}

Result ReplayLetters(Invocation& call, const flow::Spec& spec) {
  if (auto earlier = call.receipt.FindIn(spec.load_target())) return *std::move(earlier);
  return ResultOf(
      flow::Replay(call.context.services, spec, call.job,
                   [&](const iceberg::Table& head, const flow::ReplayResult& result, iceberg::Stamp& stamp) {
                     call.receipt.Stamp(&head, stamp.properties, ResultOf(result));
                   }));
}

kafka::Offsets MeasureLag(kafka::Broker& broker, const flow::Position& position) {
  const Deadline deadline(limits::kKafkaProbeTimeout);
  const kafka::Topic topic = broker.Describe(position.topic, deadline);
  flow::CheckSameTopic(position, topic);
  kafka::Offsets lags = broker.Latest(topic, deadline);
  for (auto& [partition, lag] : lags) lag = std::max<int64_t>(lag - position.OffsetOf(partition), 0);
  return lags;
}

Json Progress(const std::optional<flow::Position>& position, const std::optional<kafka::Offsets>& lags) {
  Json json = {{"offset_lag", nullptr}, {"lags", nullptr}};
  if (lags) json["offset_lag"] = std::ranges::fold_left(*lags | std::views::values, int64_t{0}, std::plus());
  for (const auto& [partition, lag] : lags.value_or(kafka::Offsets()))
    json["lags"][std::to_string(partition)] = lag;
  const auto known = [&](int64_t value) { return position ? Json(value) : Json(); };
  const flow::Counts totals = position ? position->totals : flow::Counts();
  json.update({{"last_checkpoint_at",
                position && position->last_batch_ms > 0 ? Json(position->last_batch_ms * 1000) : Json()},
               {"records_read", known(totals.read)},
               {"records_filtered", known(totals.filtered)},
               {"tombstones", known(totals.tombstones)},
               {"records_rejected", known(totals.rejected)},
               {"records_dropped", known(totals.dropped)},
               {"rows_written", known(totals.rows)}});
  return json;
}

}  // namespace lakepipe::commands

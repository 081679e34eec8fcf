#include "planning/sources/streams.h"

#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "flow/position/lineage.h"
#include "flow/position/log_checks.h"
#include "flow/position/position_format.h"
#include "flow/position/position_key.h"
#include "planning/sources/kafka_input.h"
#include "planning/tables/names.h"

namespace lakepipe::planning {
namespace {

// Nothing until the holder has had its first commit of this generation.
std::optional<iceberg::Table> FindHolder(const Environment& environment, const store::Stream& stream) {
  if (stream.holder.uuid.empty()) return std::nullopt;
  auto table = FindLinked(environment, stream.holder);
  if (!table) {
    throw Error(kDataLoss,
                "table {}, which held the position of table stream {}, was dropped by another program",
                stream.holder.name.ToString(), stream.name.ToString())
        .Hint("Start the stream again with CREATE OR REPLACE TABLE STREAM");
  }
  return flow::LastWrittenPosition(*table, PositionKey(stream)) ? table : std::nullopt;
}

// A table that has held the position before still has the dead letters of that time.
void InheritLetters(const Environment& environment, flow::DeadLetters& dead_letters, store::Stream stream,
                    flow::Position& position) {
  const auto table = FindLinked(environment, stream.holder);
  while (table && --stream.generation > 0) {
    if (!flow::LastWrittenPosition(*table, PositionKey(stream))) continue;
    const flow::Position earlier = flow::RequirePosition(*table, PositionKey(stream));
    dead_letters.Deliver(*table, PositionKey(stream), earlier);
    position.letters = earlier.letters;
    position.letters.pending_letters.clear();
    position.letters.pending_closures.clear();
    return;
  }
}

}  // namespace

std::string PositionKey(const store::Stream& stream) {
  return flow::KeyOfStream(stream.id, stream.generation);
}

flow::Position CurrentPosition(const Environment& environment, flow::DeadLetters& dead_letters,
                               const store::Stream& stream) {
  if (const auto holder = FindHolder(environment, stream))
    return flow::RequirePosition(*holder, PositionKey(stream));
  flow::Position position{.source = flow::SourceIdentity{.topic = StreamInput(environment, stream).topics[0],
                                                         .topic_id = stream.topic_id},
                          .progress = flow::Progress{stream.offsets}};
  InheritLetters(environment, dead_letters, stream, position);
  return position;
}

query::TopicRanges Unread(const store::Stream& stream, const flow::Position& position,
                          kafka::Broker& broker) {
  const Deadline deadline(limits::kKafkaTimeout);
  const kafka::Topic topic = broker.Describe(position.source.topic, deadline);
  try {
    if (!position.coverage.ahead.empty()) {
      throw Error(kDataLoss, "a cherry-pick has left a gap before the offsets {} of table stream {}",
                  flow::FormatSegments(position.coverage.ahead), stream.name.ToString());
    }
    flow::CheckStillInLog(position, broker, topic, deadline);
  } catch (const Error& error) {
    if (error.code() != kDataLoss) throw;
    throw Error(error).Hint("Start again with CREATE OR REPLACE TABLE STREAM {}",
                            store::QuoteFullName(stream.name));
  }
  query::TopicRanges unread{topic.name};
  for (const auto& [partition, end] : broker.Latest(topic, deadline))
    unread.ranges.push_back(position.RangeFrom(partition, end));
  return unread;
}

void MovePosition(const Environment& environment, store::Stream& stream,
                  const store::TableLink& next_holder) {
  if (stream.holder.uuid == next_holder.uuid) return;
  if (const auto holder = FindHolder(environment, stream)) {
    const flow::Position last = flow::FenceOthers(*holder, PositionKey(stream));
    stream.offsets = last.progress.offsets;
    stream.topic_id = last.source.topic_id;
  }
  stream.holder = next_holder;
  ++stream.generation;
  environment.definitions.Put(stream);
}

}  // namespace lakepipe::planning

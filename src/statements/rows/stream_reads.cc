#include "statements/rows/stream_reads.h"

#include <algorithm>

#include "flow/position/start.h"
#include "planning/sources/kafka_input.h"
#include "planning/sources/streams.h"
#include "statements/core/dependents.h"
#include "statements/rows/queries.h"

namespace lakepipe::statements {

StreamReads::Stream StreamReads::Consume(const sql::Name& name) const {
  Context& context = call_.context;
  const std::scoped_lock lock(context.definitions_mutex);
  auto stream = Require<store::Stream>(call_, name);
  // A table dropped meanwhile must not become the position's holder.
  target_.catalog->Reload(target_);
  if (const Strings pipes = FlowsReading(context.definitions, stream.name); !pipes.empty()) {
    throw Error(kInUse, "table stream {} belongs to {}, so no statement can read it", stream.name.ToString(),
                pipes[0])
        .Hint("Create a second stream on the same table");
  }
  const planning::KafkaInput input = planning::StreamInput(call_.environment, stream);
  const auto broker = kafka::Connect(input.settings());
  const kafka::Topic topic = broker->Describe(input.topics[0], Deadline(limits::kKafkaTimeout));
  planning::MovePosition(call_.environment, stream, {target_.name, target_.metadata->uuid()});
  const std::string key = planning::PositionKey(stream);
  flow::Position position = planning::CurrentPosition(call_.environment, call_.context.dead_letters, stream);
  if (position.owner.epoch == flow::Epoch::kNone || position.lineage.rolled_back) {
    position = flow::EstablishPosition(target_, key, *broker, input.settings(), topic, {}, position);
  }
  const query::TopicRanges unread = planning::Unread(stream, position, *broker);
  Stream consumed{key, position.owner.epoch, {}, broker, !input.group.empty(), input.table};
  for (const kafka::Range& range : unread.ranges) {
    if (range.end > range.begin) consumed.segments.push_back({range.partition, range.begin, range.end});
  }
  consumed.table.source = query::TopicSource(broker, {unread});
  return consumed;
}

ResolvedTable StreamReads::Resolve(const sql::TableRef& reference, const sql::Query* query,
                                   const query::Target* target) {
  const auto as_usual = [&] { return statements::Resolve(call_, reference, query, target); };
  if (reference.kind != sql::TableRef::kTable) return as_usual();
  const ObjectName name = planning::Qualify(call_.session.settings, reference.name);
  if (!call_.context.definitions.Find<store::Stream>(name)) return as_usual();
  if (!streams_.contains(name)) streams_[name] = Consume(reference.name);
  return streams_[name].table;
}

bool StreamReads::has_records() const {
  return std::ranges::any_of(streams_, [](const auto& stream) { return !stream.second.segments.empty(); });
}

void StreamReads::Move(flow::PositionChange& change) const {
  for (const auto& [name, stream] : streams_) {
    if (stream.segments.empty()) continue;
    try {
      change.Continue(stream.key).Advance(stream.epoch, stream.segments);
      flow::AddOffsets(change.annotations().summary, stream.segments);
    } catch (const Error& error) {
      if (error.code() != kFenced) throw;
      if (!change.positions().contains(stream.key)) throw Error(error).Hint("Run it again");
      throw Error(kFenced,
                  "another statement took these rows of table stream {} first, so nothing was inserted",
                  name.ToString());
    }
  }
}

void StreamReads::Publish(const std::map<std::string, flow::Position>& positions) const {
  for (const auto& [name, stream] : streams_) {
    if (stream.segments.empty()) continue;
    call_.job.offsets = flow::FormatSegments(stream.segments);
    const flow::Position& position = positions.at(stream.key);
    try {
      if (stream.has_group)
        stream.broker->CommitGroupOffsets(position.source.topic, position.progress.offsets,
                                          Deadline(limits::kKafkaProbeTimeout));
    } catch (const Error& error) {
      call_.warnings.push_back("the rows are inserted, but lag monitors will not see it: " + error.message());
    }
  }
}

}  // namespace lakepipe::statements

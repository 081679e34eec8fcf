#include "statements/tables/insert.h"

#include "flow/batch/batch.h"
#include "flow/position/start.h"
#include "planning/column_mapping.h"
#include "planning/sources/kafka_input.h"
#include "planning/sources/streams.h"
#include "statements/core/dependents.h"
#include "statements/core/results.h"
#include "statements/tables/queries.h"

namespace lakepipe::statements {
namespace {

// A table stream that an INSERT reads, and so moves.
struct ConsumedStream {
  std::string key;
  flow::Epoch epoch{};
  std::vector<flow::Segment> segments;
  std::shared_ptr<kafka::Broker> broker;
  bool has_group = false;
  ResolvedTable table;
};

ConsumedStream Consume(Invocation& call, const sql::Name& name, const iceberg::Table& target) {
  Context& context = call.context;
  const std::scoped_lock lock(context.definitions_mutex);
  auto stream = Require<store::Stream>(call, name);
  // A table dropped meanwhile must not become the position's holder.
  target.catalog->Reload(target);
  if (const Strings pipes = FlowsReading(context.definitions, stream.name); !pipes.empty()) {
    throw Error(kInUse, "table stream {} belongs to {}, so INSERT cannot read it", stream.name.ToString(),
                pipes[0])
        .Hint("Create a second stream on the same table");
  }
  const planning::KafkaInput input = planning::StreamInput(call.environment, stream);
  const auto broker = kafka::Connect(input.settings());
  const kafka::Topic topic = broker->Describe(input.topics[0], Deadline(limits::kKafkaTimeout));
  planning::MovePosition(call.environment, stream, {target.name, target.metadata->uuid()});
  const std::string key = planning::PositionKey(stream);
  flow::Position position = planning::CurrentPosition(call.environment, call.context.dead_letters, stream);
  if (position.owner.epoch == flow::Epoch::kNone || position.lineage.rolled_back) {
    position = flow::EstablishPosition(target, key, *broker, input.settings(), topic, {}, position);
  }
  const query::TopicRanges unread = planning::Unread(stream, position, *broker);
  ConsumedStream consumed{key, position.owner.epoch, {}, broker, !input.group.empty(), input.table};
  for (const kafka::Range& range : unread.ranges) {
    if (range.end > range.begin) consumed.segments.push_back({range.partition, range.begin, range.end});
  }
  consumed.table.source = query::TopicSource(broker, {unread});
  return consumed;
}

using ConsumedStreams = std::map<ObjectName, ConsumedStream>;

std::vector<iceberg::DataFile> WriteFiles(Invocation& call, const query::Plan& plan,
                                          const iceberg::Table& table) {
  iceberg::TableWriter writer(table, call.context.memory);
  query::PreparedQuery(call.context.engine, plan.sql, plan.sources,
                       iceberg::ToArrow(table.metadata->schema()))
      .Run([&](const auto& rows) { writer.Write(rows); });
  return writer.Finish();
}

Result RowsInserted(const std::vector<iceberg::DataFile>& files) {
  int64_t rows = 0;
  for (const iceberg::DataFile& file : files) rows += file.records;
  return OneRow({{"rows_inserted", Type::kBigInt}}, {rows});
}

void MoveStream(flow::PositionChange& change, const ObjectName& name, const ConsumedStream& stream) try {
  change.Continue(stream.key).Advance(stream.epoch, stream.segments);
  flow::AddOffsets(change.annotations().summary, stream.segments);
} catch (const Error& error) {
  if (error.code() != kFenced) throw;
  if (!change.positions().contains(stream.key)) throw Error(error).Hint("Run it again");
  throw Error(kFenced, "another statement took these rows of table stream {} first, so nothing was inserted",
              name.ToString());
}

Result InsertFromStreams(Invocation& call, const query::Plan& plan, const iceberg::Table& table,
                         const ConsumedStreams& streams) {
  const auto files = WriteFiles(call, plan, table);
  Result result = RowsInserted(files);
  const flow::Committed committed =
      flow::CommitPositions(table, flow::Action::kInsert, files, [&](flow::PositionChange& change) {
        for (const auto& [name, stream] : streams) MoveStream(change, name, stream);
        call.receipt.AddTo(&change.head(), change.annotations().properties, result);
      });
  flow::ReportCommit(call.job, files, committed.table);
  for (const auto& [name, stream] : streams) {
    call.job.offsets = flow::FormatSegments(stream.segments);
    const flow::Position& position = committed.positions.at(stream.key);
    try {
      if (stream.has_group)
        stream.broker->CommitGroupOffsets(position.source.topic, position.progress.offsets,
                                          Deadline(limits::kKafkaProbeTimeout));
    } catch (const Error& error) {
      call.warnings.push_back("the rows are inserted, but lag monitors will not see it: " + error.message());
    }
  }
  return result;
}

}  // namespace

Result InsertRows(Invocation& call, const query::Plan& plan, const iceberg::Table& table) {
  const auto files = WriteFiles(call, plan, table);
  Result result = RowsInserted(files);
  if (files.empty()) return result;
  const auto add_receipt = [&](const iceberg::Table& head, iceberg::SequenceNumber) {
    iceberg::Annotations annotations;
    call.receipt.AddTo(&head, annotations.properties, result);
    return annotations;
  };
  flow::ReportCommit(call.job, files, iceberg::Append(table, files, add_receipt));
  return result;
}

Result Execute(Invocation& call, const sql::Insert& statement) {
  const iceberg::Table table = RequireWritableTable(call, statement.table);
  if (auto earlier = call.receipt.FindIn(table)) return *std::move(earlier);
  const query::Target target =
      planning::TargetFor(statement, table, Find<store::Connector>(call, statement.table));
  ConsumedStreams streams;
  const auto resolver = [&](const sql::TableRef& reference) {
    const bool is_table = reference.kind == sql::TableRef::kTable;
    const ObjectName name =
        is_table ? planning::Qualify(call.session.settings, reference.name) : ObjectName();
    if (!is_table || !call.context.definitions.Find<store::Stream>(name))
      return Resolve(call, reference, statement.query.get(), &target);
    if (!streams.contains(name)) streams[name] = Consume(call, reference.name, table);
    return streams[name].table;
  };

  const query::Plan plan = query::Compile(*statement.query, resolver, call.session.settings, &target);
  std::erase_if(streams, [](const auto& stream) { return stream.second.segments.empty(); });
  return streams.empty() ? InsertRows(call, plan, table) : InsertFromStreams(call, plan, table, streams);
}

}  // namespace lakepipe::statements

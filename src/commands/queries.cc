#include "commands/queries.h"

#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "commands/statements.h"
#include "commands/streams.h"
#include "commands/tolerance.h"
#include "flow/batch.h"
#include "flow/start.h"
#include "query/table_columns.h"

// SELECT and INSERT.
namespace lakepipe::commands {
namespace {

// A table stream that an INSERT reads, and so moves.
struct ConsumedStream {
  std::string key;
  int64_t epoch = 0;
  std::vector<flow::Segment> segments;
  std::shared_ptr<kafka::Broker> broker;
  bool has_group = false;
  flow::Position after;
  ResolvedTable table;
};

ConsumedStream Consume(Invocation& call, const sql::Name& name, const iceberg::Table& target) {
  Context& context = call.context;
  const std::scoped_lock lock(context.definitions_mutex);
  auto stream = Require<store::Stream>(call, name);
  // A table dropped meanwhile must not become the position's holder.
  context.catalog->Reload(target);
  if (const Strings pipes = PipesReading(context, stream.name); !pipes.empty()) {
    throw Error(kInUse, "table stream {} belongs to {}, so INSERT cannot read it", stream.name.ToString(),
                pipes[0])
        .Hint("Create a second stream on the same table");
  }
  const KafkaInput input = StreamInput(context, stream);
  const auto broker = kafka::Connect(input.settings());
  const kafka::Topic topic = broker->Describe(input.topics[0], Deadline(limits::kKafkaTimeout));
  MovePosition(context, stream, {target.name, target.metadata->uuid()});
  const std::string key = PositionKey(stream);
  flow::Position position = CurrentPosition(context, stream);
  if (position.epoch == 0 || position.rolled_back) {
    position = flow::EstablishPosition(*context.catalog, target, key, *broker, input.settings(), topic, {},
                                       position);
  }
  const query::TopicRanges unread = Unread(stream, position, *broker);
  ConsumedStream consumed{key, position.epoch, {}, broker, !input.group.empty(), position, input.table};
  for (const kafka::Range& range : unread.ranges) {
    if (range.end > range.begin) consumed.segments.push_back({range.partition, range.begin, range.end});
  }
  consumed.table.source = query::TopicSource(broker, {unread});
  return consumed;
}

}  // namespace

std::optional<KafkaInput> FindKafkaInput(Context& context, const query::Settings& settings,
                                         const sql::TableRef& reference) {
  if (reference.kind == sql::TableRef::kFunction) {
    if (reference.expr->kind == sql::Expr::kCall && reference.expr->text == "read_kafka")
      return ParseReadKafka(context, settings, *reference.expr);
    throw Error(kNotFound, "unknown table function {}", Excerpt(reference.expr->text))
        .Hint("{}", Suggest(reference.expr->text, {"read_kafka", "explode"},
                            "FROM takes read_kafka, explode, posexplode and inline"));
  }
  if (reference.kind != sql::TableRef::kTable) return std::nullopt;
  const ObjectName name = Qualify(settings, reference.name);
  if (const auto stream = context.definitions.Find<store::Stream>(name)) return StreamInput(context, *stream);
  if (const auto table = context.definitions.Find<store::ExternalTable>(name))
    return ExternalInput(context, *table);
  return std::nullopt;
}

ResolvedTable ResolveIceberg(Context& context, const query::Settings& settings,
                             const sql::TableRef& reference) {
  const ObjectName name = Qualify(settings, reference.name);
  ResolvedTable table =
      name == ObjectName{kInformationSchema, "job_history"}
          ? JobHistoryTable(context)
          : query::IcebergTable(*context.catalog, RequireTable(context, name, reference.name.span));
  table.qualifier = {std::string(query::kWorkspace), name.schema, name.name};
  return table;
}

ResolvedTable Resolve(Invocation& call, const sql::TableRef& reference, const sql::Query* query,
                      const query::Target* target) {
  if (reference.kind == sql::TableRef::kShow) return Show(call, reference.show);
  auto input = FindKafkaInput(call.context, call.session.settings, reference);
  if (!input) return ResolveIceberg(call.context, call.session.settings, reference);
  input->group.clear();
  const auto broker = kafka::Connect(input->settings());
  const bool tolerant = query != nullptr && input->max_bad_records > 0;
  auto filter =
      tolerant ? PassOverBadRecords(call, *query, target, reference, *input) : query::RecordFilter();
  input->table.source = query::TopicSource(
      broker,
      input->stream
          ? std::vector{Unread(*input->stream, CurrentPosition(call.context, *input->stream), *broker)}
          : ResolveRanges(*input, *broker),
      std::move(filter));
  return input->table;
}

query::Target TargetOf(const iceberg::Table& table, Strings columns, Span span) {
  return {table.name.ToString(), query::ColumnsOf(*table.metadata), std::move(columns), span};
}

Result WriteRows(Invocation& call, const query::Plan& plan, const iceberg::Table& table,
                 const iceberg::Stamper& stamper) {
  Context& context = call.context;
  iceberg::TableWriter writer(table, context.memory);
  query::PreparedQuery(context.engine, plan.sql, plan.sources, iceberg::ToArrow(table.metadata->schema()))
      .Run([&](const auto& rows) { writer.Write(rows); });
  const std::vector<iceberg::DataFile> files = writer.Finish();
  if (!files.empty() || stamper)
    flow::ReportCommit(call.job, files, iceberg::Append(*context.catalog, table, files, stamper));
  return OneRow(call, {{"rows_inserted", Type::kBigInt}}, {call.job.rows_inserted});
}

Result Execute(Invocation& call, const sql::QueryPointer& statement) {
  const auto resolver = [&](const sql::TableRef& reference) {
    return Resolve(call, reference, statement.get());
  };
  Result result = RunQuery(call.context, query::Compile(*statement, resolver, call.session.settings),
                           call.session.settings);
  call.job.rows_produced = std::ssize(*result.rows);
  return result;
}

Result Execute(Invocation& call, const sql::Insert& statement) {
  const iceberg::Table table = RequireWritableTable(call, statement.table);
  const query::Target target = TargetOf(table, statement.columns, statement.table.span);
  std::map<ObjectName, ConsumedStream> streams;
  const auto resolver = [&](const sql::TableRef& reference) {
    if (reference.kind != sql::TableRef::kTable)
      return Resolve(call, reference, statement.query.get(), &target);
    const ObjectName name = Qualify(call.session.settings, reference.name);
    if (!call.context.definitions.Find<store::Stream>(name)) return Resolve(call, reference);
    if (!streams.contains(name)) streams[name] = Consume(call, reference.name, table);
    return streams[name].table;
  };

  const query::Plan plan = query::Compile(*statement.query, resolver, call.session.settings, &target);
  std::erase_if(streams, [](const auto& stream) { return stream.second.segments.empty(); });
  if (streams.empty()) return WriteRows(call, plan, table);

  Result result = WriteRows(call, plan, table, [&](const iceberg::Table& head, int64_t sequence_number) {
    iceberg::Stamp stamp{{{"lakepipe.action", "insert"}}};
    for (auto& [name, stream] : streams) {
      stream.after = flow::RequirePosition(head, stream.key);
      try {
        stream.after.Advance(stream.epoch, stream.segments);
      } catch (const Error&) {
        throw Error(kFenced,
                    "another statement took these rows of table stream {} first, so nothing was inserted",
                    name.ToString());
      }
      flow::WritePosition(stamp, stream.key, stream.after, sequence_number);
      stamp.summary["lakepipe.offsets"] = call.job.offsets = flow::FormatSegments(stream.segments);
    }
    return stamp;
  });
  for (const auto& [name, stream] : streams) {
    try {
      if (stream.has_group)
        stream.broker->CommitGroupOffsets(stream.after.topic, stream.after.offsets,
                                          Deadline(limits::kKafkaProbeTimeout));
    } catch (const Error& error) {
      call.warnings.push_back("the rows are inserted, but lag monitors will not see it: " + error.message());
    }
  }
  return result;
}

}  // namespace lakepipe::commands

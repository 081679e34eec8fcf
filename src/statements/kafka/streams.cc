#include "statements/kafka/streams.h"

#include <nlohmann/json.hpp>

#include "planning/core/options.h"
#include "planning/sources/kafka_input.h"
#include "planning/sources/streams.h"
#include "planning/tables/constants.h"
#include "statements/core/dependents.h"
#include "statements/core/differences.h"
#include "statements/core/results.h"
#include "statements/kafka/start_warnings.h"

namespace lakepipe::statements {
namespace {

// True for show_initial_rows.
bool ReadProperties(const sql::CreateStream& statement) {
  planning::CheckOptions(statement.options);
  bool initial_rows = false;
  for (const sql::Option& option : statement.options) {
    if (EqualsIgnoreCase(option.key, "show_initial_rows")) {
      initial_rows = planning::BooleanOption(option);
    } else if (!EqualsIgnoreCase(option.key, "table_stream_mode")) {
      planning::RefuseOption(option, {"table_stream_mode", "show_initial_rows"});
    } else if (!EqualsIgnoreCase(option.value, "append_only")) {
      throw Error(kUnsupported, "a stream on a Kafka table must be 'append_only', not '{}'",
                  Excerpt(option.value))
          .At(option.span);
    }
  }
  return initial_rows;
}

}  // namespace

Result Execute(Invocation& call, const sql::CreateStream& statement) {
  Context& context = call.context;
  const bool initial_rows = ReadProperties(statement);
  const std::scoped_lock lock(context.definitions_mutex);
  store::Stream stream{NewDefinition(call, NewName(call, statement.name), statement.comment)};
  if (const auto kind = planning::KindOfRelation(call.environment, stream.name); !kind.empty()) {
    if (!statement.or_replace || kind != store::Stream::kKind) return AlreadyExists(kind, statement);
    RequireUnused(kind, statement.name, FlowsReading(context.definitions, stream.name));
  }
  if (planning::KindOfRelation(call.environment, planning::Qualify(call.session.settings, statement.table)) ==
      "table") {
    throw Error(kUnsupported, "a table stream can only be on a Kafka external table")
        .At(statement.table.span);
  }
  const auto table = Require<store::ExternalTable>(call, statement.table);
  planning::KafkaInput input = planning::ExternalInput(call.environment, table);
  if (input.topics.size() > 1)
    throw Error(kUnsupported, "a table stream reads one topic, and this table has {}", input.topics.size())
        .At(statement.table.span);
  if (!initial_rows) input.start = "latest";
  if (!initial_rows && statement.as_of)
    input.start_ms = planning::AsOfMillis(call.environment, call.session.settings, *statement.as_of);
  const auto broker = kafka::Connect(input.settings());
  stream.table = table.name;
  const kafka::Topic topic = broker->Describe(input.topics[0], Deadline(limits::kKafkaTimeout));
  stream.topic_id = topic.id;
  const auto topics = planning::ResolveRanges(input, *broker);
  for (const kafka::Range& range : topics.at(0).ranges) stream.offsets[range.partition] = range.begin;
  if (input.start == "latest" && !input.start_ms) {
    WarnOfPassedRecords(call, *broker, topic, {.progress = flow::Progress{stream.offsets}},
                        "create it with show_initial_rows = 'true', on a table that starts at 'earliest'");
  }
  WarnOfGroupMembers(call, *broker, input.group);
  Save(call, stream);
  return {};
}

void WarnIfDifferent(Invocation& call, const sql::CreateStream& statement) {
  if (!IsTakenBy(call, store::Stream::kKind, statement)) return;
  const auto existing = Require<store::Stream>(call, statement.name);
  Differences()
      .Compare("table", existing.table == planning::Qualify(call.session.settings, statement.table))
      .Warn(call, store::Stream::kKind, statement);
}

void DropStream(Invocation& call, const sql::Drop& drop) {
  const auto stream = Existing<store::Stream>(call, drop);
  if (!stream) return;
  RequireUnused(store::Stream::kKind, drop.name, FlowsReading(call.context.definitions, stream->name));
  Erase(call, *stream);
}

ResolvedTable ShowStreams(Invocation& call, const sql::Show& show) {
  std::vector<Row> rows;
  for (const auto& stream : call.context.definitions.List<store::Stream>()) {
    if (!IsListed(call, show, stream.name)) continue;
    rows.push_back({stream.created_ms * 1000, stream.name.schema, stream.name.name,
                    store::FullName(stream.table), "APPEND_ONLY", stream.comment});
  }
  return query::RowsTable({{"create_time", Type::kTimestamp},
                           {"schema_name", Type::kString},
                           {"name", Type::kString},
                           {"table_name", Type::kString},
                           {"mode", Type::kString},
                           {"comment", Type::kString}},
                          std::move(rows));
}

ResolvedTable DescribeStream(Invocation& call, const sql::Show& show) {
  const auto stream = Require<store::Stream>(call, show.name);
  Json offsets = Json::object();
  for (const auto& [partition, offset] :
       planning::CurrentPosition(call.environment, call.context.dead_letters, stream).progress.offsets)
    offsets[std::to_string(partition)] = offset;
  auto info = BasicInfo(call, stream);
  info.insert(info.end(),
              {{"table_name", store::FullName(stream.table)},
               {"mode", "APPEND_ONLY"},
               {"current_offsets", offsets.dump()},
               {"position_held_in", stream.holder.uuid.empty() ? "" : store::FullName(stream.holder.name)}});
  return InfoTable(info);
}

}  // namespace lakepipe::statements

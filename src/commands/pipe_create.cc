#include <algorithm>
#include <ranges>

#include "base/limits.h"
#include "commands/flows.h"
#include "commands/pipe_options.h"
#include "commands/pipes.h"
#include "commands/queries.h"
#include "commands/sinks.h"
#include "commands/statements.h"
#include "commands/streams.h"
#include "commands/topics.h"
#include "flow/transformer.h"
#include "sql/script.h"

namespace lakepipe::commands {
namespace {

void CheckInput(const KafkaInput& input, bool is_function) {
  if (input.source)
    throw Error(kUnsupported, "a pipe cannot read a connector table").Hint("Use CREATE STREAMING PIPELINE");
  if (input.topics.size() != 1)
    throw Error(kUnsupported, "a pipe reads exactly one topic, and no topic pattern")
        .Hint("Create a pipe for each topic");
  if (is_function && (!input.start.empty() || !input.end.empty() || input.start_ms || input.end_ms)) {
    throw Error(
        kInvalid,
        "in a pipe, arguments 5 to 8 of read_kafka must be '', because the pipe keeps its own position")
        .Hint("Choose where it starts with RESET_KAFKA_GROUP_OFFSETS");
  }
  if (input.group.empty() && !input.stream) {
    throw Error(kInvalid, "a pipe needs a group id")
        .Hint("Give it as {}", is_function ? "argument 4 of read_kafka" : "the table's option group_id");
  }
}

// Compiles the body where the user wrote it, so that errors point there, and fills in what `pipe` reads.
KafkaInput ReadBody(Invocation& call, const sql::Insert& body, const iceberg::Table& table,
                    store::Pipe& pipe) {
  const query::Settings settings = SettingsOf(pipe);
  std::optional<KafkaInput> input;
  std::map<size_t, std::pair<size_t, std::string>> full_names;
  const auto resolver = [&](const sql::TableRef& reference) {
    if (reference.kind == sql::TableRef::kShow)
      throw Error(kUnsupported, "a pipe cannot read a SHOW or DESC");
    if (reference.kind == sql::TableRef::kTable) {
      pipe.tables_read.push_back(Qualify(settings, reference.name));
      full_names[reference.name.span.begin] = {reference.name.span.end,
                                               QuoteFullName(pipe.tables_read.back())};
    }
    auto found = FindKafkaInput(call.context, settings, reference);
    if (!found) return ResolveIceberg(call.context, settings, reference);
    if (input)
      throw Error(kUnsupported, "a pipe reads one Kafka source")
          .Hint("Create a pipe for each, or name it once in a WITH clause");
    CheckInput(*found, reference.kind == sql::TableRef::kFunction);
    if (found->value_encoding != formats::MessageFormat::kRaw) {
      pipe.value_type = InferValueType(*found, *kafka::Connect(found->settings())).ToString();
      DecodeValueAs(*found, sql::ParseType(pipe.value_type));
    }
    return (input = std::move(found))->table;
  };
  const query::Target target = TargetOf(table, FilledColumns(call, body), body.table.span);
  const query::Plan plan = query::CompileFlow(*body.query, resolver, settings, target);
  if (!input)
    throw Error(kInvalid, "a pipe must read from read_kafka or a table stream").At(body.query->span);
  // DuckDB has the last word on whether it can run the query.
  const flow::Transformer trial(call.context.engine,
                                {.compile = [&](const iceberg::Table&) { return query::Plan(plan); }}, table);

  pipe.query = call.request.sql.substr(0, body.query->span.end);
  for (const auto& [begin, name] : full_names | std::views::reverse)
    pipe.query.replace(begin, name.first - begin, name.second);
  pipe.query = sql::OnOneLine(pipe.query.substr(body.query->span.begin));
  pipe.columns = FixedColumns(target);
  pipe.column_ids = IdsOf(table, pipe.columns);
  return *std::move(input);
}

void RequireOwnPosition(Context& context, const store::Pipe& pipe, const KafkaInput& input) {
  for (const auto& other : context.definitions.List<store::Pipe>()) {
    if (input.stream && other.input_name == pipe.input_name) {
      throw Error(kInUse, "pipe {} already reads this table stream", other.name.ToString())
          .Hint("Create a second stream on the same table");
    }
    // Streams keep their own positions, so several may share their table's group.
    const bool both_streams = input.stream && other.position_key.starts_with("stream:");
    if (other.topic == pipe.topic && other.group == pipe.group && !both_streams) {
      throw Error(kInUse, "pipe {} already reads topic '{}' with group '{}'", other.name.ToString(),
                  pipe.topic, pipe.group)
          .Hint("Give each pipe a group id of its own");
    }
  }
}

void Replace(Invocation& call, const store::Pipe& old, store::Pipe pipe, const kafka::Topic& topic) {
  if (pipe.input_name != old.input_name || pipe.group != old.group || pipe.target.uuid != old.target.uuid) {
    throw Error(
        kInvalid,
        "CREATE OR REPLACE keeps the pipe's position, so it cannot change its source, group or target")
        .Hint("Drop the pipe, and create it again");
  }
  const auto position = flow::LastWrittenPosition(TableOf(call.context, old), old.position_key);
  if (position && pipe.brokers != old.brokers && position->topic_id != topic.id) {
    throw Error(kInvalid, "topic '{}' at {} is another source than the pipe's", topic.name, pipe.brokers)
        .Hint("Drop the pipe, and create it again");
  }
  if (pipe.options.erase(kResetOption) > 0)
    call.warnings.emplace_back(
        "RESET_KAFKA_GROUP_OFFSETS is ignored, because CREATE OR REPLACE keeps the position");
  WhileHalted(call.context, old, [&](store::Pipe& stored) {
    pipe.id = stored.id;
    pipe.creator = stored.creator;
    pipe.created_ms = stored.created_ms;
    pipe.position_key = stored.position_key;
    // A failed pipe gets its chance with the new query; a paused one was paused on purpose.
    if (stored.status == store::Pipe::Status::kPaused) pipe.status = stored.status;
    Save(call, pipe);
  });
}

}  // namespace

Result Execute(Invocation& call, const sql::CreatePipe& statement) {
  Context& context = call.context;
  store::Pipe pipe{NewDefinition(call, NewName(call, statement.name), ""),
                   ReadPipeOptions(call, statement.options)};
  if (!statement.or_replace && context.definitions.Find<store::Pipe>(pipe.name))
    return AlreadyExists(store::Pipe::kKind, statement);
  if (auto comment = pipe.options.extract("comment")) pipe.comment = comment.mapped();
  if (auto paused = pipe.options.extract(kPausedOption); paused && *ParseBoolean(paused.mapped()))
    pipe.status = store::Pipe::Status::kPaused;
  if (call.session.cluster != kDefaultCluster)
    pipe.options.try_emplace("virtual_cluster", call.session.cluster);
  pipe.schema = call.session.settings.schema;
  pipe.time_zone = call.session.settings.time_zone;
  pipe.tolerant_casts = call.session.settings.tolerant_casts;

  const iceberg::Table table = RequireWritableTable(call, statement.body.table);
  pipe.target = {table.name, table.metadata->uuid()};
  const KafkaInput input = ReadBody(call, statement.body, table, pipe);
  pipe.input_name = input.name;
  pipe.brokers = input.brokers;
  pipe.topic = input.topics[0];
  pipe.group = input.group.empty() ? "lakepipe." + input.stream->id : input.group;
  pipe.kafka_options = input.options;
  pipe.max_bad_records = input.max_bad_records;
  pipe.position_key = fmt::format("kafka:{}:{}", pipe.topic, pipe.group);
  // Before the lock, since a wrong address takes seconds to show.
  const auto broker = kafka::Connect(input.settings());
  const kafka::Topic topic = broker->Describe(pipe.topic, Deadline(limits::kKafkaTimeout));

  const std::scoped_lock lock(context.definitions_mutex);
  // Whatever it uses may have been dropped meanwhile.
  NewName(call, statement.name);
  context.pools.Named(ClusterOf(pipe));
  CompilePipe(context, pipe, table.catalog->Reload(table));
  if (const auto old = context.definitions.Find<store::Pipe>(pipe.name)) {
    if (!statement.or_replace) return AlreadyExists(store::Pipe::kKind, statement);
    Replace(call, *old, pipe, topic);
    return {};
  }
  RequireOwnPosition(context, pipe, input);
  std::optional<flow::Position> fallback;
  if (input.stream) {
    store::Stream stream = context.definitions.Find<store::Stream>(input.stream->name).value();
    MovePosition(context, stream, pipe.target);
    pipe.position_key = PositionKey(stream);
    fallback = CurrentPosition(context, stream);
  }
  try {
    flow::EstablishPosition(table, pipe.position_key, *broker, input.settings(), topic, ResetOf(pipe.options),
                            fallback);
  } catch (const Error& error) {
    if (error.code() != kDataLoss) throw;
    throw Error(error).Hint("Say where to start, such as RESET_KAFKA_GROUP_OFFSETS = 'earliest'");
  }
  Save(call, pipe);
  context.runner.Sync(pipe.id);
  return {};
}

}  // namespace lakepipe::commands

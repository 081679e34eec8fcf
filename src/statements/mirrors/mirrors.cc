#include "statements/mirrors/mirrors.h"

#include <ranges>

#include "control/flow_health.h"
#include "planning/connector_change.h"
#include "planning/core/connector_options.h"
#include "query/sources/sources.h"
#include "sql/print.h"
#include "statements/core/differences.h"
#include "statements/core/results.h"
#include "statements/flows/alter.h"
#include "statements/flows/lookup.h"
#include "statements/mirrors/mirror_topics.h"

namespace lakepipe::statements {
namespace {

// What a statement does not get to in this time is done in the background.
constexpr Millis kFirstTopicsTime{10'000};

std::vector<store::Flow> PipelinesOf(Context& context, const store::Mirror& mirror) {
  std::vector<store::Flow> flows;
  for (const auto& [topic, known] : mirror.topics) {
    if (auto flow = context.definitions.FindById<store::Flow>(known.flow_id))
      flows.push_back(*std::move(flow));
  }
  return flows;
}

void AlterPipelines(Context& context, const store::Mirror& mirror, bool starts) {
  AsMirror(context, mirror, [&](Invocation& call) {
    for (const store::Flow& flow : PipelinesOf(context, mirror)) {
      const auto action = !starts            ? sql::AlterFlow::kStop
                          : flow.has_ended() ? sql::AlterFlow::kRestart
                                             : sql::AlterFlow::kStart;
      Execute(call, sql::AlterFlow{flow.spelling, {.parts = {flow.id}, .is_id = true}, action});
    }
  });
}

// Also those that a try has left before it came to the pipeline.
void EraseParts(Invocation& call, const store::Mirror& mirror) {
  store::Definitions& definitions = call.context.definitions;
  const std::scoped_lock lock(call.context.definitions_mutex);
  const auto is_own = [&](const store::Definition& part) { return MirrorParts::AreOf(mirror, part); };
  for (const store::Flow& flow : definitions.List<store::Flow>()) {
    const bool is_listed =
        std::ranges::contains(mirror.topics | std::views::values, flow.id, &store::MirroredTopic::flow_id);
    if (is_listed || is_own(flow))
      WhileHalted(call, flow, [&](const store::Flow& stored) { definitions.Remove(stored); });
  }
  const std::vector<store::Flow> others = definitions.List<store::Flow>();
  for (const store::Connector& connector : definitions.List<store::Connector>()) {
    const auto uses_it = [&](const store::Flow& flow) { return planning::Uses(flow, connector); };
    if (is_own(connector) && std::ranges::none_of(others, uses_it)) definitions.Remove(connector);
  }
}

std::string TableNameOf(const store::Mirror& mirror, const store::MirroredTopic& topic) {
  return store::FullName({mirror.schema.schema, topic.table, mirror.schema.catalog});
}

Cell TextOrNull(const std::string& text) { return text.empty() ? Cell() : Cell(text); }

}  // namespace

Result Execute(Invocation& call, const sql::CreateMirror& statement) {
  Context& context = call.context;
  store::Mirror mirror{NewDefinition(call, NewName(call, statement.name), statement.comment),
                       planning::SchemaName(statement.schema),
                       planning::ConnectorOptions(statement.options).values(), call.session.settings,
                       call.session.virtual_cluster};
  if (context.definitions.Find<store::Mirror>(mirror.name))
    return AlreadyExists(store::Mirror::kKind, statement);
  planning::RefuseReadOnly(mirror.schema, statement.schema.span);
  if (mirror.schema.catalog.empty() && mirror.schema.schema.contains('.'))
    throw Error(kInvalid, "a schema's name cannot hold a dot, since Iceberg would read it as two")
        .At(statement.schema.span);
  Located(statement.name.span, [&] { CheckMirror(call, mirror, statement.options); });
  {
    const std::scoped_lock lock(context.definitions_mutex);
    NewName(call, statement.name);
    if (context.definitions.Find<store::Mirror>(mirror.name))
      return AlreadyExists(store::Mirror::kKind, statement);
    context.catalogs.Of(mirror.schema).CreateNamespace(mirror.schema.schema);
    Save(call, mirror);
  }
  FollowTopics(context, mirror, true, Deadline(kFirstTopicsTime));
  for (const auto& [topic, known] :
       context.definitions.FindById<store::Mirror>(mirror.id).value_or(mirror).topics) {
    if (!known.trouble.empty())
      call.warnings.push_back(fmt::format("topic '{}' is not loaded: {}", topic, known.trouble));
  }
  return {};
}

void WarnIfDifferent(Invocation& call, const sql::CreateMirror& statement) {
  const auto existing = Find<store::Mirror>(call, statement.name);
  if (!existing) return;
  Differences()
      .Compare("schema", existing->schema == planning::SchemaName(statement.schema))
      .Compare(existing->options, planning::ConnectorOptions(statement.options).values())
      .Warn(call, store::Mirror::kKind, statement);
}

Result Execute(Invocation& call, const sql::AlterMirror& statement) {
  Context& context = call.context;
  store::Mirror mirror = Require<store::Mirror>(call, statement.name);
  {
    Database::Lock lock = LockOf(context, mirror);
    const std::scoped_lock held(lock);
    mirror = Require<store::Mirror>(call, statement.name);
    mirror.is_stopped = !statement.starts;
    mirror.modified_ms = NowMillis();
    AlterPipelines(context, mirror, statement.starts);
    // A pipeline that has been dropped is made again.
    for (auto& [topic, known] : mirror.topics) {
      if (statement.starts && !context.definitions.FindById<store::Flow>(known.flow_id))
        known.flow_id.clear();
    }
    Save(call, mirror);
  }
  if (statement.starts) FollowTopics(context, mirror, true, Deadline(kFirstTopicsTime));
  return {};
}

void DropMirror(Invocation& call, const sql::Drop& drop) {
  auto mirror = Existing<store::Mirror>(call, drop);
  if (!mirror) return;
  Database::Lock lock = LockOf(call.context, *mirror);
  const std::scoped_lock held(lock);
  if (!(mirror = Existing<store::Mirror>(call, drop))) return;
  // So that it adds no more if this is cut short, and so that its pipelines stop side by side.
  mirror->is_stopped = true;
  call.context.definitions.Put(*mirror);
  AlterPipelines(call.context, *mirror, false);
  EraseParts(call, *mirror);
  Erase(call, *mirror);
  call.context.kafka_clients.Forget(mirror->id);
}

ResolvedTable ShowMirrors(Invocation& call, const sql::Show& show) {
  std::vector<Row> rows;
  for (const store::Mirror& mirror : call.context.definitions.List<store::Mirror>()) {
    if (!IsListed(call, show, {show.name.parts.empty() ? "" : mirror.name.schema, mirror.name.name}))
      continue;
    const std::vector<store::Flow> flows = PipelinesOf(call.context, mirror);
    int64_t troubled =
        std::ranges::count_if(mirror.topics, [](const auto& topic) { return !topic.second.trouble.empty(); });
    for (const store::Flow& flow : flows)
      troubled += call.context.supervisor.StatusOf(flow).error.empty() ? 0 : 1;
    rows.push_back({mirror.name.name, mirror.name.schema, mirror.is_stopped ? "Stopped" : "Running",
                    mirror.options.at("topic_pattern"),
                    (mirror.schema.catalog.empty() ? "" : mirror.schema.catalog + ".") + mirror.schema.schema,
                    std::ssize(flows), troubled, TextOrNull(mirror.trouble), FormatProperties(mirror.options),
                    mirror.comment});
  }
  return query::RowsTable({{"name", Type::kString},
                           {"schema", Type::kString},
                           {"state", Type::kString},
                           {"topic_pattern", Type::kString},
                           {"into_schema", Type::kString},
                           {"tables", Type::kBigInt},
                           {"tables_in_trouble", Type::kBigInt},
                           {"error", Type::kString},
                           {"options", Type::kString},
                           {"comment", Type::kString}},
                          std::move(rows));
}

ResolvedTable DescribeMirror(Invocation& call, const sql::Show& show) {
  const auto mirror = Require<store::Mirror>(call, show.name);
  std::map<std::string, Row> by_flow;
  const std::vector<store::Flow> flows = PipelinesOf(call.context, mirror);
  const std::vector<Row> examined = control::ExamineAll(flows, [&](const store::Flow& flow) -> Row {
    const control::FlowHealth health =
        control::Examine(call.environment, call.context.supervisor, flow, control::Examination::kWithLag);
    const auto source = call.environment.FindConnector(flow.source.connector).value_or(store::Connector());
    const auto total = [&](int64_t flow::Counts::* count) {
      return health.position ? Cell(health.position->activity.totals.*count) : Cell();
    };
    return {std::string(flow::StateName(health.status.state)),
            store::FullName(flow.name),
            TextOrNull(Join(sql::KeyColumnsOf(source.columns))),
            CellOf(health.total_lag()),
            total(&flow::Counts::read),
            total(&flow::Counts::rejected),
            TextOrNull(health.status.error)};
  });
  for (const auto& [flow, row] : std::views::zip(flows, examined)) by_flow[flow.id] = row;

  std::vector<Row> rows;
  for (const auto& [topic, known] : mirror.topics) {
    const char* state = !known.flow_id.empty() ? "Dropped" : known.trouble.empty() ? "Waiting" : "Failed";
    Row& row = rows.emplace_back(by_flow.contains(known.flow_id)
                                     ? by_flow[known.flow_id]
                                     : Row{state, {}, {}, {}, {}, {}, TextOrNull(known.trouble)});
    row.insert(row.begin(), {topic, TableNameOf(mirror, known)});
  }
  return query::RowsTable({{"topic", Type::kString},
                           {"table_name", Type::kString},
                           {"state", Type::kString},
                           {"pipeline", Type::kString},
                           {"primary_key", Type::kString},
                           {"offset_lag", Type::kBigInt},
                           {"records_read", Type::kBigInt},
                           {"records_rejected", Type::kBigInt},
                           {"error", Type::kString}},
                          std::move(rows));
}

}  // namespace lakepipe::statements

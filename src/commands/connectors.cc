// Registering and removing sources and sinks.

#include "commands/flows.h"
#include "commands/sinks.h"
#include "commands/sources.h"
#include "commands/statements.h"

namespace lakepipe::commands {

Result Execute(Invocation& call, const sql::CreateConnector& statement) {
  Context& context = call.context;
  const ConnectorOptions options(statement.options);
  if (!options.Has("connector")) {
    throw Error(kInvalid, "WITH needs connector = 'kafka' or 'iceberg'")
        .Hint("A plain table's properties go in TBLPROPERTIES")
        .At(statement.name.span);
  }
  const bool kafka = options.Choice("connector", {"kafka", "iceberg"}) == "kafka";
  if (options.Has("type") && (options.Choice("type", {"source", "sink"}) == "source") != kafka)
    throw Error(kUnsupported, "Kafka can only be a source, and Iceberg only a sink")
        .At(options.At("type").span);

  store::Connector connector{NewDefinition(call, NewName(call, statement.name), statement.comment), kafka,
                             options.values(), statement.columns, statement.partitioning};
  if (context.definitions.Find<store::Connector>(connector.name))
    return AlreadyExists(store::Connector::kKind, statement);
  // Before the lock, since these may ask a broker, a registry or a catalog.
  Located(statement.name.span,
          [&] { kafka ? CheckSource(call, connector, options) : CheckSink(context, connector, options); });
  if (!kafka) FindSinkTable(context, connector);

  const std::scoped_lock lock(context.definitions_mutex);
  NewName(call, statement.name);
  if (kafka) SourceInput(context, connector);
  if (const auto kind = KindOfRelation(context, connector.name);
      !kind.empty() && (kind != "table" || !HidesItsTable(connector)))
    return AlreadyExists(kind, statement);
  if (!kafka && !connector.columns.empty()) EnsureSinkTable(call, connector, connector.columns);
  Save(call, connector);
  return {};
}

void DropConnector(Invocation& call, const sql::Drop& drop) {
  const auto connector = Existing<store::Connector>(call, drop);
  if (!connector) return;
  Strings users = FlowsReading(call.context, connector->name);
  for (const auto& pipeline : call.context.definitions.List<store::Pipeline>()) {
    if (pipeline.sink == connector->name) users.push_back("pipeline " + pipeline.name.ToString());
  }
  RequireUnused(store::Connector::kKind, {{connector->name.name}, drop.name.span}, users);
  ReleaseCatalog(call.context, "@" + connector->id, store::Connector::kKind,
                 {{connector->name.name}, drop.name.span});
  Erase(call, *connector);
}

}  // namespace lakepipe::commands

#include "statements/tables/tables.h"

#include <nlohmann/json.hpp>

#include "base/ids.h"
#include "iceberg/spec/validation.h"
#include "iceberg/write/parquet_file.h"
#include "planning/column_mapping.h"
#include "planning/sources/streams.h"
#include "planning/tables/sinks.h"
#include "query/table_columns.h"
#include "statements/core/dependents.h"
#include "statements/core/differences.h"
#include "statements/core/results.h"
#include "statements/tables/insert.h"
#include "statements/tables/queries.h"
#include "store/table_properties.h"

namespace lakepipe::statements {
namespace {

using iceberg::Transform;

iceberg::PartitionField PartitionFieldOf(const sql::PartitionEntry& entry,
                                         const iceberg::TableDefinition& table) {
  const Strings transforms = SplitList("identity,year,month,day,hour,bucket,truncate");
  const std::string name = entry.transform == "date" ? "day" : entry.transform;
  if (!std::ranges::contains(transforms, name)) {
    throw Error(kInvalid, "unknown partition transform {}", Excerpt(name))
        .Hint("{}", Suggest(name, transforms, "Use " + Join(transforms)));
  }
  const bool sized = name == "bucket" || name == "truncate";
  if (sized != (entry.width > 0))
    throw Error(kInvalid, "{} takes {}", name, sized ? "a number and a column" : "just a column");
  const Transform transform = Transform::Parse(sized ? fmt::format("{}[{}]", name, entry.width) : name);

  const auto& fields = table.schema.fields;
  const auto source = std::ranges::find(fields, entry.column, &iceberg::Field::name);
  if (source == fields.end()) {
    throw Error(kNotFound, "the table has no column {}", sql::QuoteName(entry.column))
        .Hint("Declare it, or give its type here");
  }
  if (!transform.AppliesTo(source->type))
    throw Error(kInvalid, "{} does not apply to the type of column {}", name, sql::QuoteName(entry.column));
  for (const iceberg::PartitionField& other : table.spec.fields) {
    if (other.source_id == source->id &&
        (other.transform == transform || (other.transform.is_by_time() && transform.is_by_time()))) {
      throw Error(kInvalid, "the table is already partitioned by {} of {}", other.transform.name(),
                  sql::QuoteName(entry.column));
    }
  }
  std::string field_name = entry.column;
  if (transform.kind != Transform::kIdentity) {
    field_name += name == "truncate" ? "_trunc" : "_" + name;
    while (std::ranges::contains(fields, field_name, &iceberg::Field::name) ||
           std::ranges::contains(table.spec.fields, field_name, &iceberg::PartitionField::name)) {
      field_name += "_p";
    }
  }
  return {source->id, iceberg::kFirstPartitionFieldId + static_cast<int>(table.spec.fields.size()),
          field_name, transform};
}

void SetProperties(iceberg::Properties& properties, const sql::Options& options) {
  planning::CheckOptions(options);
  for (const sql::Option& option : options) {
    if (option.key.starts_with(store::kMaintenancePrefix)) {
      const Strings known = {"lakepipe.maintenance.enabled", "lakepipe.maintenance.max-snapshots",
                             "lakepipe.maintenance.orphan-age-ms"};
      if (!std::ranges::contains(known, option.key)) planning::RefuseOption(option, known);
      option.key == known[0] ? void(planning::BooleanOption(option))
                             : void(planning::IntegerOption(option, 1, INT64_MAX));
    } else if (option.key.starts_with("history.expire.")) {
      planning::IntegerOption(option, 0, INT64_MAX);
    } else if (option.key.starts_with("lakepipe."))
      throw Error(kInvalid, "properties that begin with lakepipe. are set by the server").At(option.span);
    if (option.key == "format-version") {
      if (option.value != "2")
        throw Error(kUnsupported, "only format-version 2 is supported").At(option.span);
      continue;
    }
    if (option.key == "write.target-file-size-bytes" || option.key == "write.parquet.row-group-size-bytes")
      planning::IntegerOption(option, 1, INT64_MAX);
    properties[option.key] = option.value;
  }
  iceberg::CheckParquetProperties(properties);
}

// Compiles every default and generated column, by planning an INSERT that leaves them out.
void CheckExpressions(Invocation& call, const std::string& name, std::vector<sql::ColumnDefinition> columns) {
  if (std::ranges::all_of(columns, [](const auto& column) { return column.generated.has_value(); })) {
    throw Error(kInvalid, "a table needs a column that is not generated");
  }
  for (sql::ColumnDefinition& column : columns) {
    if (!column.metadata.empty())
      throw Error(kInvalid, "only a Kafka source has METADATA columns").At(column.span);
    if (column.default_value && column.generated)
      throw Error(kInvalid, "a generated column cannot have a default").At(column.span);
    column.not_null = false;
  }
  columns.push_back({.name = "", .type = Type::kInt});
  const query::Target target{name, columns, {""}};
  const auto no_tables = [](const sql::TableRef&) -> ResolvedTable {
    throw Error(kInvalid, "it cannot read a table");
  };
  try {
    RunQuery(call.context.engine,
             query::Compile(*sql::ParseQuery("SELECT 1"), no_tables, call.session.settings, &target),
             call.session.settings);
  } catch (Error& error) {
    // A generated column may rightly fail on a row of NULLs.
    const bool has_generated =
        std::ranges::any_of(columns, [](const auto& column) { return column.generated.has_value(); });
    if (error.code() == kBadValue && has_generated) return;
    error.set_span(std::nullopt);
    throw;
  }
}

Strings PartitioningOf(const iceberg::Schema& schema, const iceberg::PartitionSpec& spec) {
  Strings entries;
  for (const Json& field : iceberg::PartitionFieldsToJson(spec)) {
    std::vector<int> path;
    const iceberg::Field* source = iceberg::FindField(schema.fields, field.at("source-id"), path);
    entries.push_back(field.at("transform").dump() + (source != nullptr ? Lower(source->name) : ""));
  }
  return entries;
}

}  // namespace

iceberg::TableDefinition DefineTable(Invocation& call, const ObjectName& name,
                                     const std::vector<sql::ColumnDefinition>& columns,
                                     const std::vector<sql::PartitionEntry>& partitioning) {
  iceberg::TableDefinition definition;
  query::AddColumns(definition, columns);
  for (const sql::PartitionEntry& entry : partitioning) {
    definition.spec.fields.push_back(
        Located(entry.span, [&] { return PartitionFieldOf(entry, definition); }));
  }
  iceberg::RequireReadable(definition);
  CheckExpressions(call, name.ToString(), columns);
  return definition;
}

Result Execute(Invocation& call, const sql::CreateTable& statement) {
  Context& context = call.context;
  const ObjectName name = NewName(call, statement.name, true);
  // An earlier attempt at this request may have created the table, and perhaps filled it.
  std::optional<iceberg::Table> created =
      call.receipt.earlier_note().empty() ? std::nullopt : context.catalogs.Of(name).FindTable(name);
  if (created) {
    if (auto earlier = call.receipt.FindIn(*created)) return *std::move(earlier);
    if (created->metadata->Property(store::kCreatedBy) != call.receipt.earlier_note()) created.reset();
  }
  if (const auto kind = planning::KindOfRelation(call.environment, name); !kind.empty() && !created)
    return AlreadyExists(kind, statement);

  std::vector<sql::ColumnDefinition> columns = statement.columns;
  // The query is compiled twice, and must read the same both times.
  std::map<const sql::TableRef*, ResolvedTable> resolved;
  const auto resolver = [&](const sql::TableRef& reference) {
    return resolved.contains(&reference)
               ? resolved[&reference]
               : resolved[&reference] = Resolve(call, reference, statement.query.get());
  };
  if (statement.query && columns.empty())
    columns = planning::ColumnsFor(query::Compile(*statement.query, resolver, call.session.settings),
                                   statement.query->span);

  iceberg::TableDefinition definition = DefineTable(call, name, columns, statement.partitioning);
  SetProperties(definition.properties, statement.options);
  iceberg::RequireReadable(definition);
  if (!statement.comment.empty()) definition.properties["comment"] = statement.comment;

  const query::Target target{name.ToString(),     columns, {},
                             statement.name.span, false,   query::Target::kByPosition};
  const query::Plan plan = statement.query
                               ? query::Compile(*statement.query, resolver, call.session.settings, &target)
                               : query::Plan();

  std::unique_lock lock(context.definitions_mutex);
  if (!created) {
    if (const auto kind = planning::KindOfRelation(call.environment, NewName(call, statement.name, true));
        !kind.empty())
      return AlreadyExists(kind, statement);
    call.receipt.Begin(definition.properties[store::kCreatedBy] = NewUuid());
    created = context.catalogs.Of(name).CreateTable(name, std::move(definition));
  }
  const iceberg::Table& table = *created;
  lock.unlock();
  if (!statement.query) return {};
  try {
    return InsertRows(call, plan, table);
  } catch (const Error&) {
    lock.lock();
    // Somebody may have started to use it meanwhile.
    if (table.catalog->Reload(table).metadata_file == table.metadata_file)
      table.catalog->DropTable(table, false);
    throw;
  }
}

void ChangeTable(Invocation& call, const iceberg::Table& table,
                 const std::vector<sql::ColumnDefinition>& added_columns, const sql::Options& properties) {
  for (const sql::ColumnDefinition& column : added_columns) {
    if (column.not_null)
      throw Error(kInvalid, "a new column cannot be NOT NULL, since the existing rows have no value")
          .At(column.span);
  }
  table.catalog->Update(table, [&](const iceberg::Table& head) {
    const iceberg::TableMetadata& metadata = *head.metadata;
    iceberg::TableDefinition definition{metadata.schema(), metadata.spec(), metadata.properties(),
                                        metadata.last_column_id()};
    SetProperties(definition.properties, properties);
    call.receipt.AddTo(&head, definition.properties, {});
    if (added_columns.empty()) return iceberg::TableUpdate{.properties = definition.properties};
    query::AddColumns(definition, added_columns);
    auto columns = query::ColumnsOf(metadata);
    columns.insert(columns.end(), added_columns.begin(), added_columns.end());
    CheckExpressions(call, table.name.ToString(), columns);
    return iceberg::TableUpdate{std::nullopt, definition.schema, definition.last_column_id,
                                definition.properties};
  });
}

Result Execute(Invocation& call, const sql::AlterTable& statement) {
  Context& context = call.context;
  const std::scoped_lock lock(context.definitions_mutex);
  const iceberg::Table table = RequireWritableTable(call, statement.name);
  if (auto earlier = call.receipt.FindIn(table)) return *std::move(earlier);
  ChangeTable(call, table, statement.added_columns, statement.properties);
  // So that whatever they read from now on is written the new way.
  for (const store::Flow& flow : context.definitions.List<store::Flow>()) {
    if (flow.target.table.uuid == table.metadata->uuid()) context.supervisor.HaltBriefly(flow.id);
  }
  return {};
}

void DropTable(Invocation& call, const sql::Drop& drop) {
  Context& context = call.context;
  const ObjectName name = planning::Qualify(call.session.settings, drop.name);
  if (const std::string& uuid = call.receipt.earlier_note(); !uuid.empty()) {
    const auto table = context.catalogs.Of(name).FindTable(name);
    if (!table || table->metadata->uuid() != uuid) return;
  }
  if (drop.if_exists && planning::KindOfRelation(call.environment, name).empty()) return;
  const iceberg::Table table = RequireWritableTable(call, drop.name);
  Strings users = FlowsWhere(context.definitions, [&](const store::Flow& flow) {
    return flow.target.table.uuid == table.metadata->uuid() ||
           std::ranges::contains(flow.query.tables_read, name);
  });
  for (const auto& sink : context.definitions.List<store::Connector>()) {
    if (sink.table.schema == table.name.schema && sink.table.name == table.name.name &&
        &planning::CatalogOf(call.environment, sink) == table.catalog)
      users.push_back("sink " + sink.name.ToString());
  }
  RequireUnused("table", drop.name, users);
  // A clean-up script that runs twice would otherwise drop the sink, and then its data.
  if (table.metadata->Property(store::kCreatedBy) == store::kCreatedBySink && !drop.purge) {
    const Error kept =
        Error(kInvalid, "{} is no longer a sink, but the table that one has filled", name.ToString())
            .Hint("To delete its rows, run DROP TABLE {} PURGE", store::QuoteFullName(name));
    if (!drop.if_exists) throw Error(kept).At(drop.name.span);
    return call.warnings.push_back(kept.Describe());
  }
  for (auto& stream : context.definitions.List<store::Stream>()) {
    if (stream.holder.uuid == table.metadata->uuid()) planning::MovePosition(call.environment, stream, {});
  }
  call.receipt.Begin(table.metadata->uuid());
  table.catalog->DropTable(table, drop.purge);
}

void WarnIfDifferent(Invocation& call, const sql::CreateTable& statement) {
  if (!IsTakenBy(call, "table", statement)) return;
  const ObjectName name = planning::Qualify(call.session.settings, statement.name);
  const auto table = planning::RequireTable(call.environment, name, statement.name.span).metadata;
  Differences differences;
  // Without columns, only running its query would tell.
  if (!statement.columns.empty()) {
    differences.Compare("columns", AreSameColumns(query::ColumnsOf(*table), statement.columns));
    differences.Compare(
        "partitioning", Holds(call, [&] {
          const auto wanted = DefineTable(call, name, statement.columns, statement.partitioning);
          return PartitioningOf(wanted.schema, wanted.spec) == PartitioningOf(table->schema(), table->spec());
        }));
  }
  for (const sql::Option& option : statement.options) {
    if (option.key != "format-version")
      differences.Compare(option.key, table->Property(option.key) == option.value);
  }
  differences.Warn(call, "table", statement);
}

}  // namespace lakepipe::statements

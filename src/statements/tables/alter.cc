#include "statements/tables/alter.h"

#include <nlohmann/json.hpp>

#include "flow/letters/open_letters.h"
#include "iceberg/spec/validation.h"
#include "iceberg/upkeep/compaction.h"
#include "keys/uniqueness.h"
#include "planning/column_mapping.h"
#include "planning/evolution.h"
#include "planning/table_change.h"
#include "planning/tables/column_defaults.h"
#include "planning/tables/column_editor.h"
#include "planning/tables/layout.h"
#include "query/table_columns.h"
#include "statements/core/dependents.h"
#include "statements/core/halts.h"
#include "statements/core/results.h"
#include "statements/rows/queries.h"

namespace lakepipe::statements {
namespace {

struct Altered {
  iceberg::TableUpdate update;
  bool needs_rewrite = false;
  bool changes_values = false;
};

template <typename Change>
Altered PlanAlter(Invocation& call, const iceberg::TableMetadata& table, const Change& change) {
  if constexpr (requires(planning::ColumnEditor editor) { editor.Apply(change); }) {
    planning::ColumnEditor editor(call.environment, call.session.settings, table);
    editor.Apply(change);
    return {table.UpdateTo(editor.Finish()), editor.needs_rewrite(), editor.changes_values()};
  } else {
    iceberg::TableDefinition definition = table.definition();
    if constexpr (std::is_same_v<Change, sql::ChangePartitioning>) {
      planning::Apply(definition, table, change);
    } else {
      planning::Apply(definition, change);
    }
    if (definition.format_version != table.format_version())
      planning::DeclareDefaults(call.environment, call.session.settings, definition);
    return {table.UpdateTo(definition)};
  }
}

Altered PlanAlter(Invocation& call, const iceberg::Table& table, const sql::AlterTable& statement) {
  return std::visit([&](const auto& change) { return PlanAlter(call, *table.metadata, change); },
                    statement.change);
}

void RequireNoNulls(Invocation& call, const sql::Name& table, const sql::Name& name) {
  const sql::Expr column{.kind = sql::Expr::kColumn, .text = name.parts[0]};
  const sql::Query nulls{.items = {{column}},
                         .from = sql::TableRef{.name = table},
                         .where = sql::Expr{.kind = sql::Expr::kCall, .text = "isnull", .args = {column}},
                         .limit = 1};
  if (RunQuery(call.context.engine, CompileQuery(call, std::make_shared<const sql::Query>(nulls)),
               call.session.settings)
          .rows->empty())
    return;
  throw Error(kInvalid, "the column {} has NULLs", sql::QuoteName(column.text))
      .Hint("UPDATE or DELETE those rows first")
      .At(name.span);
}

void RequireNoNulls(Invocation& call, const sql::AlterTable& statement) {
  const auto* alter = std::get_if<sql::AlterColumn>(&statement.change);
  if (alter != nullptr && alter->not_null == true) RequireNoNulls(call, statement.name, alter->column);
  const auto* key = std::get_if<sql::ChangeKey>(&statement.change);
  for (const sql::Name& column : key != nullptr ? key->columns : std::vector<sql::Name>())
    RequireNoNulls(call, statement.name, column);
}

void RequireUniqueKeys(Invocation& call, const iceberg::Table& table, const iceberg::TableUpdate& update) {
  const iceberg::Table after = iceberg::WithUpdate(table, update);
  const auto key = keys::KeyOf(*after.metadata);
  if (!key || key->keeps_first || keys::HaveSameKey(*table.metadata, *after.metadata)) return;
  const keys::RepeatedKeys repeated =
      keys::FindRepeatedKeys(after, *key, iceberg::PlanScan(table), call.context.keys.spill());
  if (repeated.count == 0) return;
  throw Error(kInvalid, "{} key(s) are in the table more than once, such as {}", repeated.count,
              repeated.first)
      .Hint(
          "Keep one row for each first, as with INSERT OVERWRITE and QUALIFY row_number() OVER (PARTITION BY "
          "...) = 1");
}

// Nobody has noted which of them a later row has superseded.
void RequireNoOpenLetters(Invocation& call, const iceberg::Table& table) {
  for (const store::Flow& flow : call.context.definitions.List<store::Flow>()) {
    if (!planning::Writes(flow, table) ||
        !flow::OpenLetters(call.context.dead_letters, table, flow.position_key).Read()())
      continue;
    throw Error(kInUse, "{} has open dead letters, whose replay could then replace newer rows", flow.Label())
        .Hint("Replay or discard them first");
  }
}

void RequireFollowable(Invocation& call, const iceberg::Table& table, const iceberg::TableUpdate& update) {
  iceberg::RequireReadable(*table.metadata, update);
  const iceberg::Table after = iceberg::WithUpdate(table, update);
  planning::CheckKey(after.metadata->schema(), after.metadata->properties());
  planning::RequireFlowsFollow(call.environment.WithoutDrafts(), table, after);
}

// A flow that an earlier release created does not say which schema it was written for.
void PinSchema(Invocation& call, const iceberg::Table& table) {
  for (const store::Flow& flow : call.context.definitions.List<store::Flow>()) {
    if (!planning::Writes(flow, table) || flow.target.schema_id >= 0) continue;
    call.context.definitions.Amend(flow.id, [&](store::Flow& stored) {
      stored.target.schema_id = table.metadata->schema().id;
      return true;
    });
  }
}

void FollowWithSinks(Invocation& call, const iceberg::Table& before) {
  for (const store::Connector& sink :
       planning::FollowingSinks(call.environment, before, before.catalog->Reload(before)))
    call.context.definitions.Put(sink);
}

// A flow casts its values to the new type, and knows nothing of another conversion.
void RequireSameMeaning(Invocation& call, const sql::AlterTable& statement, const iceberg::Table& table) {
  const auto& alter = std::get<sql::AlterColumn>(statement.change);
  const auto& value = alter.conversion;
  const std::string& column = alter.column.parts[0];
  if (!value || (value->kind == sql::Expr::kCast && value->args[0].kind == sql::Expr::kColumn &&
                 EqualsIgnoreCase(value->args[0].text, column)))
    return;
  for (const store::Flow& flow : call.context.definitions.List<store::Flow>()) {
    if (!flow.should_run() || !planning::Writes(flow, table)) continue;
    if (!planning::Evolves(call.environment, flow) &&
        !std::ranges::contains(planning::FilledColumns(table, flow.target), column))
      continue;
    throw Error(kInUse, "{} cannot follow this change: its new rows would not be converted in that way",
                flow.Label())
        .Hint("Stop it, convert the column, replace it with a query that converts likewise, and start it")
        .At(value->span);
  }
}

Result ConvertColumn(Invocation& call, const sql::AlterTable& statement, const iceberg::Table& base) try {
  const auto& alter = std::get<sql::AlterColumn>(statement.change);
  sql::ChangeClause update{.action = sql::ChangeClause::kUpdate, .span = alter.column.span};
  if (alter.conversion) update.assignments.push_back({alter.column, alter.conversion});
  return Rewrite(
      call, base, PlanAlter(call, base, statement).update,
      [&](RowChange& rows) { rows.Run({.target = {.name = statement.name}, .clauses = {update}}); },
      [](const flow::RowCounts& counts) {
        return OneRow({{"rows_rewritten", Type::kBigInt}}, {counts.updated});
      });
} catch (const Error& error) {
  if (error.code() != kBadValue) throw;
  throw Error(error).Hint(
      "The table is as it was. Say how to convert the values, as in TYPE BIGINT USING try_cast(c AS BIGINT)");
}

// The column is dropped by now, so a rival's commit must not fail the statement.
void TidySpecs(Invocation& call, const iceberg::Table& table) try {
  if (iceberg::ForgetSpecsOfDroppedColumns(table))
    call.warnings.push_back(fmt::format(
        "some files are still partitioned by a dropped column, which DuckDB cannot read. Run OPTIMIZE {}",
        store::QuoteFullName(table.name)));
} catch (const Error& error) {
  if (error.code() != kFenced) throw;
}

void RequireOwnName(Invocation& call, const sql::Name& name, const iceberg::Table& table) {
  Strings users = FlowsWhere(call.context.definitions, [&](const store::Flow& flow) {
    return planning::Reads(call.environment, flow, table);
  });
  for (const store::Connector& sink : planning::SinksOf(call.environment, table)) {
    users.push_back("sink " + sink.name.ToString());
    std::ranges::move(FlowsWhere(call.context.definitions,
                                 [&](const store::Flow& flow) { return flow.target.sink == sink.name; }),
                      std::back_inserter(users));
  }
  RequireUnused("the name of table", name, users);
}

void RenameInText(store::Flow& flow, const ObjectName& name) {
  const sql::FlowBody body = sql::ParseFlowBody(flow.query.text, flow.spelling);
  std::string text = store::QuoteFullName(name);
  // A MERGE may call its columns by the table's old name.
  if (body.merge && body.merge->target.alias.empty())
    text += " AS " + sql::QuoteName(body.table.parts.back());
  flow.query.text.replace(body.table.span.begin, body.table.span.end - body.table.span.begin, text);
  if (!body.merge) flow.target.sink = name;
}

// A catalog cannot join the definitions' transaction, so they first learn of both names.
void Relink(Invocation& call, const std::string& uuid, const ObjectName& name, const ObjectName& next_name) {
  store::Definitions& definitions = call.context.definitions;
  for (const store::Flow& flow : definitions.List<store::Flow>()) {
    if (flow.target.table.uuid != uuid) continue;
    definitions.Amend(flow.id, [&](store::Flow& stored) {
      if ((stored.spelling == sql::FlowSpelling::kPipeline || stored.target.merges) &&
          stored.target.table.name != name)
        RenameInText(stored, name);
      stored.target.table = {name, uuid, next_name};
      return true;
    });
  }
  for (store::Stream stream : definitions.List<store::Stream>()) {
    if (stream.holder.uuid != uuid) continue;
    stream.holder = {name, uuid, next_name};
    definitions.Put(stream);
  }
}

}  // namespace

void AddColumns(Invocation& call, const iceberg::Table& table, const sql::AddColumns& add) {
  table.catalog->Update(table, [&](const iceberg::Table& head) {
    iceberg::TableUpdate update = PlanAlter(call, *head.metadata, add).update;
    call.receipt.AddTo(&head, update.properties, {});
    return update;
  });
}

iceberg::Table Reshape(Invocation& call, const iceberg::Table& table,
                       const std::function<iceberg::TableUpdate(const iceberg::Table&)>& plan) {
  const TableHalt halt(call, table);
  iceberg::Table before;
  iceberg::Table after = table.catalog->Update(table, [&](const iceberg::Table& head) {
    iceberg::TableUpdate update = plan(before = head);
    RequireFollowable(call, head, update);
    if (update.schema) PinSchema(call, head);
    call.receipt.AddTo(&head, update.properties, {});
    return update;
  });
  FollowWithSinks(call, before);
  return after;
}

Result Rewrite(Invocation& call, const iceberg::Table& base, const iceberg::TableUpdate& layout,
               const std::function<void(RowChange&)>& write, const RowChange::Answer& answer) {
  RequireFollowable(call, base, layout);
  RowChange rows(call, base, "overwrite", layout);
  write(rows);
  const std::scoped_lock lock(call.context.definitions_mutex);
  RequireFollowable(call, base, layout);
  const TableHalt halt(call, base);
  PinSchema(call, base);
  Result result = rows.Commit(answer);
  FollowWithSinks(call, base);
  return result;
}

Result Execute(Invocation& call, const sql::AlterTable& statement) {
  std::unique_lock lock(call.context.definitions_mutex);
  const iceberg::Table table = RequireWritableTable(call, statement.name);
  if (auto earlier = call.receipt.FindIn(table)) return *std::move(earlier);
  // Before any flow is halted for it.
  const Altered altered = PlanAlter(call, table, statement);
  RequireFollowable(call, table, altered.update);
  if (const auto* key = std::get_if<sql::ChangeKey>(&statement.change);
      key != nullptr && !key->columns.empty())
    RequireNoOpenLetters(call, table);
  if (altered.needs_rewrite) {
    RequireSameMeaning(call, statement, table);
    lock.unlock();
    return UntilNoConflict(call, table,
                           [&](const iceberg::Table& base) { return ConvertColumn(call, statement, base); });
  }
  const iceberg::Table after = Reshape(call, table, [&](const iceberg::Table& head) {
    const Altered now = PlanAlter(call, head, statement);
    if (now.needs_rewrite) iceberg::ThrowConflict(head);
    RequireNoNulls(call, statement);
    RequireUniqueKeys(call, head, now.update);
    return now.update;
  });
  if (altered.changes_values || !keys::HaveSameKey(*table.metadata, *after.metadata))
    flow::RestartComparison(after);
  if (std::holds_alternative<sql::DropColumns>(statement.change)) TidySpecs(call, after);
  return {};
}

Result Execute(Invocation& call, const sql::RenameTable& statement) {
  const std::scoped_lock lock(call.context.definitions_mutex);
  const ObjectName old_name = planning::Qualify(call.session.settings, statement.name);
  sql::Name written = statement.new_name;
  if (written.parts.size() == 1) written.parts.insert(written.parts.begin(), old_name.schema);
  if (written.parts.size() == 2 && !old_name.catalog.empty())
    written.parts.insert(written.parts.begin(), old_name.catalog);
  const ObjectName name = NewName(call, written, true);
  if (name.catalog != old_name.catalog)
    throw Error(kInvalid, "a table cannot move to another catalog")
        .Hint("Copy it with CREATE TABLE ... AS SELECT")
        .At(written.span);
  // An earlier attempt at this request may have come so far.
  if (const std::string& uuid = call.receipt.earlier_note();
      !uuid.empty() && planning::FindLinked(call.environment, {name, uuid})) {
    Relink(call, uuid, name, {});
    return {};
  }
  const iceberg::Table table = RequireWritableTable(call, statement.name);
  RequireOwnName(call, statement.name, table);
  if (const auto kind = planning::KindOfRelation(call.environment, name); !kind.empty())
    throw Error(kAlreadyExists, "{} {} already exists", kind, name.ToString()).At(written.span);
  const TableHalt halt(call, table);
  const std::string& uuid = table.metadata->uuid();
  call.receipt.Begin(uuid);
  Relink(call, uuid, table.name, name);
  table.catalog->RenameTable(table, name);
  Relink(call, uuid, name, {});
  return {};
}

}  // namespace lakepipe::statements

#include "statements/rows/changes.h"

#include <algorithm>

#include "planning/column_mapping.h"
#include "planning/tables/views.h"
#include "query/sources/sources.h"
#include "statements/core/results.h"
#include "statements/rows/insert.h"
#include "statements/rows/queries.h"
#include "statements/rows/row_change.h"

namespace lakepipe::statements {
namespace {

std::string OperationOf(const sql::ChangeRows& change) {
  if (change.source) return "merge";
  return change.clauses[0].action == sql::ChangeClause::kDelete ? "delete" : "update";
}

// Of the server's own tables, dead letters can be erased.
iceberg::Table TableToChange(Invocation& call, const sql::ChangeRows& change) {
  const sql::Name& name = change.target.name;
  if (OperationOf(change) != "delete" ||
      planning::Qualify(call.session.settings, name) != flow::DeadLetters::kTable)
    return RequireWritableTable(call, name);
  // One that is still on its way would turn up afterwards.
  for (const store::Flow& flow : call.context.definitions.List<store::Flow>())
    call.context.supervisor.DeliverLetters(flow);
  return call.context.dead_letters.letters().table();
}

Result CountsOfChange(const std::string& operation, const flow::RowCounts& rows) {
  if (operation == "delete") return OneRow({{"rows_deleted", Type::kBigInt}}, {rows.deleted});
  if (operation == "update") return OneRow({{"rows_updated", Type::kBigInt}}, {rows.updated});
  return OneRow(
      {{"rows_inserted", Type::kBigInt}, {"rows_updated", Type::kBigInt}, {"rows_deleted", Type::kBigInt}},
      {rows.inserted, rows.updated, rows.deleted});
}

query::Plan PlanToExplain(Invocation& call, const sql::QueryPointer& query) {
  return CompileQuery(call, query);
}

query::Plan PlanToExplain(Invocation& call, const sql::Insert& insert) {
  const PlannedInsert planned = PlanInsert(call, insert, RequireWritableTable(call, insert.table));
  return CompileQuery(call, planned.query, &planned.target);
}

query::Plan PlanToExplain(Invocation& call, const sql::ChangeRows& written) {
  const sql::ChangeRows change = planning::ExpandViews(call.environment, call.session.settings, written);
  const iceberg::Table table = planning::RequireTable(
      call.environment, planning::Qualify(call.session.settings, change.target.name), change.target.span);
  const auto resolver = [&](const sql::TableRef& reference) { return Resolve(call, reference); };
  return query::CompileChange(change, resolver, call.session.settings,
                              planning::TargetOfChange(table, change));
}

Row ScanRow(query::TableSource& source) {
  const iceberg::Scan& scan = source.scan();
  int64_t records = 0;
  int64_t bytes = 0;
  std::set<std::string> deletes;
  for (const iceberg::ScanFile& file : scan.files) {
    records += file.records;
    bytes += file.bytes;
    for (const auto& one : file.deletes) deletes.insert(one->id());
  }
  Strings columns;
  for (const iceberg::Predicate* test : source.predicate().Tests()) {
    const std::string path =
        Join(iceberg::PathOfField(source.table().metadata->schema().fields, test->field.id), ".");
    if (!std::ranges::contains(columns, path)) columns.push_back(path);
  }
  return {store::FullName(source.table().name),
          Join(columns),
          std::ssize(scan.files),
          scan.files_skipped,
          scan.manifests_kept,
          scan.manifests_skipped,
          std::ssize(deletes),
          records,
          bytes};
}

}  // namespace

Result Execute(Invocation& call, const sql::ChangeRows& statement) {
  const std::string operation = OperationOf(statement);
  const sql::ChangeRows change = planning::ExpandViews(call.environment, call.session.settings, statement);
  return UntilNoConflict(call, TableToChange(call, change), [&](const iceberg::Table& base) {
    RowChange rows(call, base, operation);
    rows.Run(change);
    return rows.Commit([&](const flow::RowCounts& counts) { return CountsOfChange(operation, counts); });
  });
}

Result Execute(Invocation& call, const sql::Explain& statement) {
  const query::Plan plan =
      std::visit([&](const auto& explained) { return PlanToExplain(call, explained); }, statement.statement);
  std::vector<Row> rows;
  for (size_t i = 0; i < plan.sources.size(); ++i) {
    auto* source = dynamic_cast<query::TableSource*>(plan.sources[i].get());
    if (source != nullptr && plan.sql.contains(fmt::format("lp_scan({})", i)))
      rows.push_back(ScanRow(*source));
  }
  return Rows({{"table_name", Type::kString},
               {"pruned_by", Type::kString},
               {"files_kept", Type::kBigInt},
               {"files_skipped", Type::kBigInt},
               {"manifests_kept", Type::kBigInt},
               {"manifests_skipped", Type::kBigInt},
               {"delete_files", Type::kBigInt},
               {"records_kept", Type::kBigInt},
               {"bytes_kept", Type::kBigInt}},
              rows);
}

}  // namespace lakepipe::statements

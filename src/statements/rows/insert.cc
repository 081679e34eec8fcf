#include "statements/rows/insert.h"

#include <algorithm>

#include "flow/batch/batch.h"
#include "keys/upsert.h"
#include "planning/column_mapping.h"
#include "planning/tables/views.h"
#include "statements/core/results.h"
#include "statements/rows/queries.h"
#include "statements/rows/row_change.h"

namespace lakepipe::statements {
namespace {

Result RowsInserted(const std::vector<iceberg::DataFile>& files) {
  return OneRow({{"rows_inserted", Type::kBigInt}}, {iceberg::TotalRecords(files)});
}

Result InsertFromStreams(Invocation& call, const query::Plan& plan, const iceberg::Table& table,
                         const StreamReads& streams) {
  const auto files = WriteFiles(call, plan, table);
  Result result = RowsInserted(files);
  const flow::Committed committed =
      flow::CommitPositions(table, flow::Action::kInsert, files, [&](flow::PositionChange& change) {
        streams.Move(change);
        call.receipt.AddTo(&change.head(), change.annotations().properties, result);
      });
  flow::ReportCommit(call.job, files, committed.table);
  streams.Publish(committed.positions);
  return result;
}

Result Upsert(Invocation& call, const query::Plan& plan, const iceberg::Table& table,
              const StreamReads& streams) {
  const keys::ChangeSet changes = WriteChanges(call, plan, table);
  flow::RowCounts counts;
  const auto answer = [&] {
    return OneRow({{"rows_inserted", Type::kBigInt},
                   {"rows_updated", Type::kBigInt},
                   {"duplicates_dropped", Type::kBigInt}},
                  {counts.inserted, counts.updated, counts.duplicates});
  };
  if (changes.files.empty() && !streams.has_records()) return answer();
  std::map<std::string, flow::Position> positions;
  const auto annotate = [&](const iceberg::Table& head, iceberg::SequenceNumber sequence_number,
                            const keys::Outcome& outcome) {
    counts = {outcome.deleted, outcome.updated, outcome.inserted, outcome.dropped};
    flow::PositionChange change(head, sequence_number);
    streams.Move(change);
    flow::AccountFor(change, counts, outcome.removes_files);
    call.receipt.AddTo(&head, change.annotations().properties, answer());
    iceberg::Annotations annotations = change.Finish(flow::Action::kChange, outcome.adds_files);
    positions = std::move(change.positions());
    return annotations;
  };
  keys::KeyedLetters no_letters;
  const iceberg::Table committed =
      keys::CommitChanges(call.context.keys, call.context.memory, table, changes, no_letters, annotate);
  flow::ReportCommit(
      call.job, flow::Counts{.rows = counts.inserted + counts.updated, .updated = counts.updated}, committed);
  streams.Publish(positions);
  return answer();
}

bool OverwritesDynamically(const store::Session& session) {
  return std::ranges::any_of(session.spark_options, [](const auto& option) {
    return EqualsIgnoreCase(option.first, store::kOverwriteMode) &&
           EqualsIgnoreCase(option.second, "dynamic");
  });
}

Result Overwrite(Invocation& call, const sql::Insert& statement, const iceberg::Table& base) {
  RowChange rows(call, base, "overwrite");
  const auto [query, target] = PlanInsert(call, statement, base);
  const auto resolver = [&](const sql::TableRef& reference) {
    return rows.Resolve(reference, query.get(), &target);
  };
  rows.Insert(query::Compile(*query, resolver, call.session.settings, &target));
  const bool has_whole_partition =
      !statement.partition.empty() && statement.partition.size() == base.metadata->spec().fields.size();
  if (OverwritesDynamically(call.session) && !has_whole_partition && !base.metadata->spec().fields.empty()) {
    rows.DeleteInsertedPartitions();
  } else if (statement.partition.empty()) {
    rows.DeleteAll();
  } else {
    rows.Run({.target = {.name = statement.table},
              .condition = sql::PartitionCondition(statement.partition),
              .clauses = {{}}});
  }
  return rows.Commit([](const flow::RowCounts& counts) {
    return OneRow({{"rows_inserted", Type::kBigInt}, {"rows_deleted", Type::kBigInt}},
                  {counts.inserted, counts.deleted});
  });
}

void RequirePartitionColumn(const iceberg::TableMetadata& table, const sql::Name& column) {
  const auto is_by_it = [&](const iceberg::PartitionField& field) {
    return field.transform.kind == iceberg::Transform::kIdentity &&
           Lower(Join(iceberg::PathOfField(table.schema().fields, field.source_id), ".")) == column.parts[0];
  };
  if (std::ranges::any_of(table.spec().fields, is_by_it)) return;
  throw Error(kInvalid, "the table is not partitioned by the column {} itself",
              sql::QuoteName(column.parts[0]))
      .Hint("Select its value, or replace rows with DELETE or MERGE")
      .At(column.span);
}

}  // namespace

PlannedInsert PlanInsert(Invocation& call, const sql::Insert& statement, const iceberg::Table& table) {
  PlannedInsert planned{planning::ExpandViews(call.environment, call.session.settings, statement.query),
                        planning::TargetFor(statement, table, Find<store::Connector>(call, statement.table))};
  if (statement.partition.empty()) return planned;
  sql::Query with_values = sql::SelectAllFrom({.kind = sql::TableRef::kSubquery, .query = planned.query});
  with_values.span = planned.query->span;
  Strings filled = planning::PositionalColumns(planned.target);
  for (const auto& [column, value] : statement.partition) {
    RequirePartitionColumn(*table.metadata, column);
    with_values.items.push_back({*value, column.parts, column.parts[0]});
    if (statement.columns.empty()) std::erase(filled, column.parts[0]);
    filled.push_back(column.parts[0]);
  }
  planned.query = std::make_shared<const sql::Query>(std::move(with_values));
  if (!statement.by_name) planned.target.listed_columns = std::move(filled);
  return planned;
}

Result InsertRows(Invocation& call, const query::Plan& plan, const iceberg::Table& table) {
  if (keys::KeyOf(*table.metadata)) return Upsert(call, plan, table, StreamReads(call, table));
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
  if (statement.overwrites)
    return UntilNoConflict(call, table,
                           [&](const iceberg::Table& base) { return Overwrite(call, statement, base); });
  if (auto earlier = call.receipt.FindIn(table)) return *std::move(earlier);
  const auto [query, target] = PlanInsert(call, statement, table);
  StreamReads streams(call, table);
  const auto resolver = [&](const sql::TableRef& reference) {
    return streams.Resolve(reference, query.get(), &target);
  };
  const query::Plan plan = query::Compile(*query, resolver, call.session.settings, &target);
  if (keys::KeyOf(*table.metadata)) return Upsert(call, plan, table, streams);
  return streams.has_records() ? InsertFromStreams(call, plan, table, streams)
                               : InsertRows(call, plan, table);
}

}  // namespace lakepipe::statements

#include "statements/rows/row_change.h"

#include <arrow/api.h>

#include <algorithm>

#include "base/arrow/status.h"
#include "base/arrow/take.h"
#include "iceberg/spec/metadata_columns.h"
#include "iceberg/write/row_copy.h"
#include "iceberg/write/table_writer.h"
#include "planning/column_mapping.h"
#include "sql/substitution.h"
#include "statements/core/halts.h"
#include "statements/rows/queries.h"

namespace lakepipe::statements {
namespace {

using query::RowAction;
using sql::ChangeClause;

iceberg::RowDelta::Mode ModeOf(const iceberg::Table& table, const std::string& operation) {
  const bool copies =
      EqualsIgnoreCase(table.metadata->Property("write." + operation + ".mode"), "copy-on-write");
  return copies ? iceberg::RowDelta::Mode::kCopyOnWrite : iceberg::RowDelta::Mode::kMergeOnRead;
}

bool OnlyDeletes(const sql::ChangeRows& change) {
  return std::ranges::all_of(
      change.clauses, [](const ChangeClause& clause) { return clause.action == ChangeClause::kDelete; });
}

// As in Spark, unless all that can happen to a matched row is the same DELETE.
bool RefusesSecondMatch(const sql::ChangeRows& change) {
  return std::ranges::any_of(change.clauses, [](const ChangeClause& clause) {
    return clause.when == ChangeClause::kMatched &&
           (clause.condition || clause.action != ChangeClause::kDelete);
  });
}

// Sorts the rows of a change's plan into positions to delete and rows to write.
class ChangedRows {
 public:
  ChangedRows(const sql::ChangeRows& change, const iceberg::Table& table, MemoryBudget& memory,
              flow::RowCounts& counts)
      : change_(change),
        table_(table),
        refuses_second_match_(RefusesSecondMatch(change)),
        written_schema_(iceberg::ToArrow(iceberg::CopiedSchema(*table.metadata))),
        counts_(counts),
        writer_(table, memory) {}

  std::shared_ptr<arrow::Schema> PlanSchema() const {
    arrow::FieldVector fields =
        OnlyDeletes(change_) ? arrow::FieldVector() : iceberg::ToArrow(table_.metadata->schema())->fields();
    fields.insert(fields.end(),
                  {iceberg::ToArrow(iceberg::kRowIdField), arrow::field("file", arrow::int32()),
                   arrow::field("position", arrow::int64()), arrow::field("action", arrow::int32())});
    return arrow::schema(std::move(fields));
  }

  void Take(const std::shared_ptr<arrow::RecordBatch>& rows) {
    const int width = rows->num_columns() - query::kChangeColumns;
    const auto* files = rows->column_data(width + query::kChangedFile)->GetValues<int32_t>(1);
    const auto* positions = rows->column_data(width + query::kChangedPosition)->GetValues<int64_t>(1);
    const auto* actions = rows->column_data(width + query::kRowAction)->GetValues<RowAction>(1);
    std::vector<int32_t> written;
    for (int32_t row = 0; row < rows->num_rows(); ++row) {
      Note(actions[row], files[row], positions[row]);
      if (actions[row] == RowAction::kUpdate || actions[row] == RowAction::kInsert) written.push_back(row);
    }
    if (!written.empty())
      Write(std::ssize(written) == rows->num_rows() ? *rows : *TakeRows(rows, written), width);
  }

  const std::map<int, iceberg::Positions>& deleted() const { return deleted_; }
  std::vector<iceberg::DataFile> Finish() { return writer_.Finish(); }

 private:
  void Note(RowAction action, int file, int64_t position) {
    if (action == RowAction::kInsert) {
      ++counts_.inserted;
      return;
    }
    if (refuses_second_match_ && !matched_[file].Add(position)) {
      throw Error(kBadValue, "a row of {} matches more than one row of the source, so nothing was changed",
                  table_.name.ToString())
          .Hint(
              "Keep one source row for each, as with QUALIFY row_number() OVER (PARTITION BY key ORDER BY "
              "...) = 1");
    }
    if (action != RowAction::kKeep && deleted_[file].Add(position))
      ++(action == RowAction::kDelete ? counts_.deleted : counts_.updated);
  }

  // An updated row keeps its id, and inherits its commit's sequence number.
  void Write(const arrow::RecordBatch& rows, int width) {
    const bool has_lineage = table_.metadata->has_row_lineage();
    arrow::ArrayVector columns = rows.columns();
    columns.resize(has_lineage ? width + 1 : width);
    if (has_lineage) columns.push_back(Unwrap(arrow::MakeArrayOfNull(arrow::int64(), rows.num_rows())));
    writer_.Write(arrow::RecordBatch::Make(written_schema_, rows.num_rows(), std::move(columns)));
  }

  const sql::ChangeRows& change_;
  const iceberg::Table& table_;
  bool refuses_second_match_;
  std::shared_ptr<arrow::Schema> written_schema_;
  flow::RowCounts& counts_;
  iceberg::TableWriter writer_;
  // By the file's number.
  std::map<int, iceberg::Positions> matched_;
  std::map<int, iceberg::Positions> deleted_;
};

bool AreSameRows(const std::vector<iceberg::ScanFile>& before, const std::vector<iceberg::ScanFile>& after) {
  const auto by_path = [](const std::vector<iceberg::ScanFile>& files) {
    std::map<std::string_view, const iceberg::ScanFile*> found;
    for (const iceberg::ScanFile& file : files) found[file.path] = &file;
    return found;
  };
  return std::ranges::equal(by_path(before), by_path(after), [](const auto& one, const auto& other) {
    return one.first == other.first && one.second->HasSameDeletes(*other.second);
  });
}

}  // namespace

query::Target TargetOfChange(const iceberg::Table& table, const sql::ChangeRows& change) {
  query::Target target = planning::TargetOf(table, {});
  target.span = change.target.span;
  target.fields_by_name = true;
  target.matching = query::Target::kListed;
  std::set<std::string> assigned;
  for (const ChangeClause& clause : change.clauses) {
    if (clause.takes_all || clause.action == ChangeClause::kInsert) return target;
    for (const sql::Assignment& assignment : clause.assignments)
      assigned.insert(assignment.column.parts.begin(), assignment.column.parts.end());
  }
  // One whose inputs stay keeps its value, which another time zone or clock would not give again.
  for (sql::ColumnDefinition& column : target.columns) {
    if (!column.generated || assigned.contains(column.name)) continue;
    const auto inputs = sql::ColumnsNamedIn(sql::ParseExpression(column.generated->text));
    if (std::ranges::none_of(inputs,
                             [&](const sql::Name& input) { return assigned.contains(input.parts[0]); }))
      column.generated.reset();
  }
  return target;
}

RowChange::RowChange(Invocation& call, const iceberg::Table& base, const std::string& operation,
                     iceberg::TableUpdate layout)
    : call_(call),
      base_(base),
      layout_(std::move(layout)),
      table_(iceberg::WithUpdate(base, layout_)),
      is_serializable_(
          layout_.schema ||
          !EqualsIgnoreCase(base.metadata->Property("write." + operation + ".isolation-level"), "snapshot")),
      streams_(call, base),
      delta_(table_, ModeOf(base, operation), call.context.memory) {
  call.environment.table_drafts[base.metadata->uuid()] = base;
}

RowChange::~RowChange() {
  call_.environment.table_drafts.clear();
  if (!may_have_landed_) delta_.Discard();
}

void RowChange::NoteReadsOfTable(std::span<const std::shared_ptr<query::Source>> sources) {
  for (const auto& source : sources) {
    const auto* scan = dynamic_cast<const query::TableSource*>(source.get());
    reads_table_again_ |=
        scan != nullptr && !scan->is_pinned() && scan->table().metadata->uuid() == base_.metadata->uuid();
  }
}

void RowChange::Insert(const query::Plan& plan) {
  NoteReadsOfTable(plan.sources);
  std::vector<iceberg::DataFile> files = WriteFiles(call_, plan, table_);
  counts_.inserted += iceberg::TotalRecords(files);
  delta_.Add(std::move(files));
  // The rows that it replaces are then those of the latest moment.
  if (reads_table_again_) return;
  const iceberg::Table head = base_.catalog->Reload(base_);
  iceberg::RequireSameLayout(base_, head);
  if (!layout_.spec) call_.environment.table_drafts[base_.metadata->uuid()] = base_ = head;
}

void RowChange::Begin(iceberg::Predicate filter, std::function<void(Files)> work) {
  planner_ = iceberg::ScanPlanner(std::move(filter));
  work_ = std::move(work);
  Files files = planner_.Plan(base_).files;
  for (const iceberg::ScanFile& file : files) seen_[file.path] = file;
  work_(std::move(files));
}

void RowChange::DeleteAll() {
  Begin({}, [this](const Files& files) {
    for (const iceberg::ScanFile& file : files) counts_.deleted += delta_.DeleteFile(file);
  });
}

void RowChange::DeleteInsertedPartitions() {
  const int spec_id = table_.metadata->spec().id;
  const iceberg::Partitioner partitioner = table_.metadata->PartitionerOf(spec_id);
  std::set<std::string> partitions;
  for (const iceberg::DataFile& file : delta_.added())
    partitions.insert(iceberg::PartitionKey(partitioner, file));
  Begin({}, [this, spec_id, partitions](const Files& files) {
    for (const iceberg::ScanFile& file : partitions.empty() ? Files() : files) {
      if (file.spec_id != spec_id)
        throw Error(kInvalid,
                    "{} has files of an earlier partitioning, which may hold rows of these partitions",
                    table_.name.ToString())
            .Hint("Run OPTIMIZE first");
      if (partitions.contains(file.partition_key)) counts_.deleted += delta_.DeleteFile(file);
    }
  });
}

void RowChange::Apply(const sql::ChangeRows& change, const query::Plan& plan, const Files& files) {
  if (files.empty() && !change.source) return;
  static_cast<query::TableSource&>(*plan.sources[0]).ReadOnly(files);
  ChangedRows rows(change, table_, call_.context.memory, counts_);
  query::PreparedQuery(call_.context.engine, plan.sql, plan.sources, rows.PlanSchema())
      .Run([&](const auto& batch) { rows.Take(batch); });
  delta_.Add(rows.Finish());
  delta_.DeleteRows(files, rows.deleted());
}

void RowChange::Run(const sql::ChangeRows& change) {
  const auto resolver = [&](const sql::TableRef& reference) {
    if (&reference != &change.target) return Resolve(reference);
    ResolvedTable stored = query::IcebergTable(call_.environment.scans, base_, false);
    stored.qualifier = store::NameParts(planning::Qualify(call_.session.settings, reference.name));
    return stored;
  };
  const query::Plan plan =
      query::CompileChange(change, resolver, call_.session.settings, TargetOfChange(table_, change));
  NoteReadsOfTable(std::span(plan.sources).subspan(1));
  is_row_wise_ = !change.source;
  Begin(static_cast<query::TableSource&>(*plan.sources[0]).predicate(), [this, change, plan](Files files) {
    const bool drops_matches = !change.source && OnlyDeletes(change);
    std::erase_if(files, [&](const iceberg::ScanFile& file) {
      const bool is_dropped =
          drops_matches && (file.matches_whole || !change.condition) && !file.has_equality_deletes();
      if (is_dropped) counts_.deleted += delta_.DeleteFile(file);
      return is_dropped;
    });
    Apply(change, plan, files);
  });
}

iceberg::FileChange RowChange::Rebase(const iceberg::Table& head,
                                      const std::vector<iceberg::Manifest>& manifests) {
  iceberg::RequireSameLayout(base_, head);
  const Files files = planner_.Plan(head, manifests).files;
  iceberg::FileChange change = delta_.Against(files);
  if (!is_serializable_ || head.metadata_file == base_.metadata_file) return change;
  if (reads_table_again_ && !AreSameRows(iceberg::PlanScan(base_), iceberg::PlanScan(head)))
    iceberg::ThrowConflict(head);
  Files unseen;
  for (const iceberg::ScanFile& file : files) {
    if (!seen_.contains(file.path) || !seen_[file.path].HasSameDeletes(file))
      unseen.push_back(seen_[file.path] = file);
  }
  if (!is_row_wise_ && (!unseen.empty() || files.size() != seen_.size())) iceberg::ThrowConflict(head);
  if (unseen.empty()) return change;
  work_(std::move(unseen));
  return delta_.Against(files);
}

Result RowChange::Commit(const Answer& answer) {
  const bool has_layout = layout_.schema || layout_.spec || layout_.sort_order || layout_.format_version ||
                          !layout_.properties.empty() || !layout_.removed_properties.empty();
  if (delta_.empty() && !has_layout && !streams_.has_records()) return answer(counts_);
  bool removes_files = false;
  std::map<std::string, flow::Position> positions;
  const auto plan = [&](const iceberg::Table& head, const std::vector<iceberg::Manifest>& manifests) {
    may_have_landed_ = false;
    iceberg::FileChange change = Rebase(head, manifests);
    removes_files =
        std::ranges::contains(change.removed, iceberg::DataFile::kData, &iceberg::DataFile::content);
    return change;
  };
  const auto annotate = [&](const iceberg::Table& head, iceberg::SequenceNumber sequence_number) {
    flow::PositionChange change(head, sequence_number);
    streams_.Move(change);
    flow::AccountFor(change, counts_, removes_files);
    if (layout_.schema) flow::RestartComparison(change);
    iceberg::Properties& properties = change.annotations().properties;
    if (head.name == flow::DeadLetters::kTable)
      properties[flow::DeadLetters::kErasedProperty] = std::to_string(
          head.metadata->IntegerProperty(flow::DeadLetters::kErasedProperty, 0) + counts_.deleted);
    call_.receipt.AddTo(&head, properties, answer(counts_));
    iceberg::Annotations annotations =
        change.Finish(flow::Action::kChange, counts_.inserted + counts_.updated > 0);
    positions = std::move(change.positions());
    may_have_landed_ = true;
    return annotations;
  };
  const iceberg::Table committed = iceberg::CommitFiles(base_, plan, annotate, layout_);
  for (const iceberg::DataFile& file : delta_.added())
    call_.job.output_bytes += file.content_bytes.value_or(file.bytes);
  call_.job.rows_inserted = counts_.inserted;
  call_.job.rows_produced = counts_.inserted + counts_.updated + counts_.deleted;
  call_.job.snapshot_id = committed.metadata->CurrentSnapshot()->id;
  streams_.Publish(positions);
  return answer(counts_);
}

Result UntilNoConflict(Invocation& call, const iceberg::Table& table,
                       const std::function<Result(const iceberg::Table&)>& attempt) {
  const auto turn = call.context.table_turns.Take(table.metadata->uuid());
  std::shared_ptr<void> maintenance_hold;
  std::optional<TableHalt> halt;
  const Strings warnings = call.warnings;
  for (int number = 1;; ++number) {
    const iceberg::Table base = table.catalog->Reload(table);
    if (auto earlier = call.receipt.FindIn(base)) return *std::move(earlier);
    try {
      return attempt(base);
    } catch (const Error& error) {
      if (error.code() != kFenced || number == limits::kChangeAttempts) throw;
    }
    call.warnings = warnings;
    if (number == 1) maintenance_hold = call.context.maintenance.Hold(table);
    if (number == 2) halt.emplace(call, table);
  }
}

}  // namespace lakepipe::statements

#include "statements/rows/row_change.h"

#include <arrow/api.h>

#include <algorithm>

#include "base/arrow/status.h"
#include "base/arrow/take.h"
#include "flow/batch/changed_rows.h"
#include "iceberg/spec/metadata_columns.h"
#include "iceberg/write/row_copy.h"
#include "iceberg/write/table_writer.h"
#include "keys/uniqueness.h"
#include "planning/column_mapping.h"
#include "sql/substitution.h"
#include "statements/core/halts.h"
#include "statements/rows/queries.h"

namespace lakepipe::statements {
namespace {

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

}  // namespace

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
  empties_table_ = true;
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
  flow::ChangeRows(call_.context.services, plan, table_, files, delta_, counts_);
}

void RowChange::Run(const sql::ChangeRows& change) {
  const auto resolver = [&](const sql::TableRef& reference) {
    if (&reference != &change.target) return Resolve(reference);
    ResolvedTable stored = query::IcebergTable(call_.environment.scans, base_, false);
    stored.qualifier = store::NameParts(planning::Qualify(call_.session.settings, reference.name));
    return stored;
  };
  const query::Plan plan = query::CompileChange(change, resolver, call_.session.settings,
                                                planning::TargetOfChange(table_, change));
  NoteReadsOfTable(std::span(plan.sources).subspan(1));
  is_row_wise_ = !change.source;
  empties_table_ = !change.source && !change.condition && OnlyDeletes(change);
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
  if (reads_table_again_ && !iceberg::AreSameRows(iceberg::PlanScan(base_), iceberg::PlanScan(head)))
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
  Result result = CommitDelta(answer);
  if (empties_table_ && !base_.metadata->schema().identifier_field_ids.empty())
    call_.context.keys.ForgetDeletedKeys(base_);
  return result;
}

Result RowChange::CommitDelta(const Answer& answer) {
  const bool has_layout = layout_.schema || layout_.spec || layout_.sort_order || layout_.format_version ||
                          !layout_.properties.empty() || !layout_.removed_properties.empty();
  if (delta_.empty() && !has_layout && !streams_.has_records()) return answer(counts_);
  const keys::KeyGuard guard(call_.context.keys, table_);
  bool removes_files = false;
  std::map<std::string, flow::Position> positions;
  const auto plan = [&](const iceberg::Table& head, const std::vector<iceberg::Manifest>& manifests) {
    may_have_landed_ = false;
    iceberg::FileChange change = Rebase(head, manifests);
    guard.Check(head, manifests, delta_);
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

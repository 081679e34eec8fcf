#include "flow/batch/batch_merge.h"

#include <arrow/record_batch.h>

#include <numeric>

#include "query/sources/sources.h"
#include "query/sources/table_source.h"

namespace lakepipe::flow {
namespace {

using iceberg::TypeId;

// That the column has one of the query's values.
iceberg::Predicate AmongValues(query::Engine& engine, const query::Plan& plan, const iceberg::Field& column,
                               const std::string& sql) {
  // These are compared as text, or have no order that bounds follow.
  if (iceberg::IsNested(column.type) || column.type == TypeId::kUuid || column.type == TypeId::kTime ||
      column.type == TypeId::kFloat || column.type == TypeId::kDouble)
    return {};
  iceberg::Field read = column;
  if (read.type == TypeId::kInt) read.type = TypeId::kLong;
  iceberg::Predicate among{.kind = iceberg::Predicate::kIn, .field = column};
  query::PreparedQuery(engine, sql, plan.sources, arrow::schema({iceberg::ToArrow(read)}))
      .Run([&](const auto& rows) {
        for (int64_t row = 0; row < rows->num_rows(); ++row)
          among.values.push_back(iceberg::DatumAt(*rows->column_data()[0], row, read.type));
      });
  std::ranges::sort(among.values, iceberg::IsBefore);
  return among;
}

std::pair<int, int> LayoutOf(const iceberg::Table& table) {
  return {table.metadata->schema().id, table.metadata->format_version()};
}

}  // namespace

BatchMerge::BatchMerge(const Services& services, const Spec& spec, const iceberg::Table& target,
                       std::vector<kafka::Record> records)
    : services_(services),
      spec_(spec),
      transformer_(services.engine, spec, target),
      records_(std::move(records)),
      good_(records_.size()) {
  std::iota(good_.begin(), good_.end(), 0);
  transformer_.Refresh();
  ReadSource();
}

Transformer::Outcome BatchMerge::Transform(std::span<const int32_t> some) {
  std::vector<kafka::Record> records;
  for (const int32_t index : some) records.push_back(records_[index]);
  return records.empty() ? Transformer::Outcome() : transformer_.Apply(records);
}

void BatchMerge::ReadSource() {
  const auto drop_rejected = [&] {
    std::erase_if(good_, [&](int32_t index) { return rejections_.contains(index); });
  };
  drop_rejected();
  source_ = Transform(good_);
  for (auto& [index, reason] : source_.rejections) rejections_[good_[index]] = std::move(reason);
  drop_rejected();
}

BatchMerge::Run BatchMerge::Merge(const iceberg::Table& head, const RowBatches& rows) const {
  const query::Plan plan = spec_.merge(head, query::ArrowTable(transformer_.columns(), rows));
  auto& stored = static_cast<query::TableSource&>(*plan.sources[0]);
  for (const auto& [column, sql] : plan.matched_values)
    stored.Narrow(AmongValues(services_.engine, plan, head.metadata->schema().fields[column], sql));
  Run run{LayoutOf(head), iceberg::ScanPlanner(stored.predicate())};
  run.overwrites = !plan.looks_at_matched_row;
  run.files = run.planner.Plan(head).files;
  run.delta =
      std::make_unique<iceberg::RowDelta>(head, iceberg::RowDelta::Mode::kMergeOnRead, services_.memory);
  ChangeRows(services_, plan, head, run.files, *run.delta, run.counts);
  return run;
}

// The MERGE's own expressions name no record when they fail, so the records are halved until it is alone.
void BatchMerge::RejectFailing(const iceberg::Table& head, std::span<const int32_t> some) try {
  Merge(head, Transform(some).Rows()).Discard();
} catch (const Error& error) {
  if (error.code() != kBadValue) throw;
  if (some.size() == 1) rejections_[some[0]] = error.message();
  if (some.size() <= 1) return;
  RejectFailing(head, some.first(some.size() / 2));
  RejectFailing(head, some.subspan(some.size() / 2));
}

iceberg::FileChange BatchMerge::Against(const iceberg::Table& head,
                                        const std::vector<iceberg::Manifest>& manifests) {
  if (run_.delta && run_.layout == LayoutOf(head)) {
    const std::vector<iceberg::ScanFile> files = run_.planner.Plan(head, manifests).files;
    if (iceberg::AreSameRows(run_.files, files)) return run_.delta->Against(files);
  }
  run_.Discard();
  try {
    run_ = Merge(head, source_.Rows());
  } catch (const Error& error) {
    if (error.code() != kBadValue) throw;
    // If it fails on no records too, it is not their fault.
    Merge(head, {}).Discard();
    RejectFailing(head, good_);
    ReadSource();
    run_ = Merge(head, source_.Rows());
  }
  return run_.delta->Against(run_.files);
}

}  // namespace lakepipe::flow

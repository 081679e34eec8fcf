#include "flow/transformer.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"
#include "iceberg/table_writer.h"

namespace lakepipe::flow {

Transformer::Transformer(query::Engine& engine, const Spec& spec, const iceberg::Table& target)
    : screen_(engine, spec.compile(target), spec.topic, spec.time_zone),
      schema_(iceberg::ToArrow(target.metadata->schema())) {
  const auto with_record =
      Unwrap(schema_->AddField(schema_->num_fields(), arrow::field("record", arrow::int32())));
  query_ = screen_.Prepare(screen_.plan().sql, needs_whole_batch() ? schema_ : with_record);
}

void Transformer::Refresh() {
  for (const auto& source : screen_.plan().sources) source->Refresh();
}

void Transformer::KeepAccepted(const RowBatches& batches, size_t records, const query::Rejections& rejections,
                               Outcome& outcome) const {
  enum Fate : uint8_t { kFiltered, kLoaded, kRejected };
  std::vector<Fate> fates(records, kFiltered);
  for (const auto& [index, reason] : rejections) fates[index] = kRejected;
  std::vector<int32_t> kept;
  for (const auto& batch : batches) {
    arrow::ArrayDataVector columns = batch->column_data();
    const auto* record_of = columns.back()->GetValues<int32_t>(1);
    columns.pop_back();
    kept.clear();
    for (int32_t row = 0; row < batch->num_rows(); ++row) {
      if (fates[record_of[row]] == kRejected) continue;
      fates[record_of[row]] = kLoaded;
      kept.push_back(row);
    }
    const auto rows = arrow::RecordBatch::Make(schema_, batch->num_rows(), std::move(columns));
    outcome.rows.push_back(std::ssize(kept) == rows->num_rows() ? rows : iceberg::TakeRows(rows, kept));
  }
  outcome.filtered += std::ranges::count(fates, kFiltered);
}

// Runs it again without the bad records, since they would have counted in the aggregates.
Transformer::Outcome Transformer::ApplyToBatch(Records records) {
  Outcome outcome;
  std::vector<kafka::Record> remaining;
  std::vector<int32_t> origins;
  for (bool singled = false;;) {
    remaining.clear();
    origins.clear();
    for (int32_t i = 0; i < std::ssize(records); ++i) {
      if (outcome.rejections.contains(i)) continue;
      remaining.push_back(records[i]);
      origins.push_back(i);
    }
    if (remaining.empty()) return {.rejections = std::move(outcome.rejections)};
    query::Rejections found;
    try {
      outcome.rows = screen_.Run(*query_, remaining, found);
      if (found.empty()) return outcome;
    } catch (const Error& error) {
      if (error.code() != kBadValue) throw;
      if (std::exchange(singled, true) && found.empty()) {
        throw Error(kBadValue, "the query fails on the batch as a whole: {}", error.message());
      }
      found.merge(screen_.FindBad(remaining));
    }
    for (auto& [index, reason] : found) outcome.rejections[origins[index]] = std::move(reason);
  }
}

Transformer::Outcome Transformer::Apply(Records records) {
  if (needs_whole_batch()) return ApplyToBatch(records);
  Outcome outcome;
  outcome.rejections = screen_.RunSingling(
      *query_, records, [&](const RowBatches& rows, size_t count, const query::Rejections& rejected) {
        KeepAccepted(rows, count, rejected, outcome);
      });
  return outcome;
}

}  // namespace lakepipe::flow

#include "flow/transformer.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"
#include "iceberg/table_writer.h"

namespace lakepipe::flow {

Transformer::Transformer(query::Engine& engine, const Spec& spec, const iceberg::Table& target)
    : engine_(engine),
      plan_(spec.compile(target)),
      input_(std::make_shared<query::RecordSource>(spec.topic, plan_.json_fields, spec.time_zone)),
      schema_(iceberg::ToArrow(target.metadata->schema())) {
  std::ranges::replace(plan_.sources, std::shared_ptr<query::Source>(), input_);
  const auto with_record =
      Unwrap(schema_->AddField(schema_->num_fields(), arrow::field("record", arrow::int32())));
  query_.emplace(engine, plan_.sql, plan_.sources, plan_.needs_whole_batch ? schema_ : with_record);
}

void Transformer::Refresh() {
  for (const auto& source : plan_.sources) source->Refresh();
}

std::vector<std::shared_ptr<arrow::RecordBatch>> Transformer::Run(query::PreparedQuery& query,
                                                                  Records records,
                                                                  query::Rejections& rejections) {
  std::vector<std::shared_ptr<arrow::RecordBatch>> batches;
  input_->set_records(records);
  query.Run([&](std::shared_ptr<arrow::RecordBatch> batch) { batches.push_back(std::move(batch)); },
            &rejections);
  return batches;
}

void Transformer::KeepAccepted(const std::vector<std::shared_ptr<arrow::RecordBatch>>& batches,
                               size_t records, const query::Rejections& rejections, Outcome& outcome) const {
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

// Our own functions name the record that they fail on. An error of DuckDB's, such as an overflow, names
// none, so the records are halved until it is alone.
void Transformer::RunSingling(query::PreparedQuery& query, Records all, Records part, Outcome& outcome) {
  query::Rejections rejections;
  try {
    KeepAccepted(Run(query, part, rejections), part.size(), rejections, outcome);
  } catch (const Error& error) {
    if (error.code() != kBadValue) throw;
    // If it fails on no records too, it is not their fault.
    if (query::Rejections ignored; part.size() == all.size()) Run(query, {}, ignored);
    if (part.size() > 1) {
      RunSingling(query, all, part.first(part.size() / 2), outcome);
      RunSingling(query, all, part.subspan(part.size() / 2), outcome);
      return;
    }
    rejections.try_emplace(0, error.message());
  }
  for (auto& [index, reason] : rejections)
    outcome.rejections.try_emplace(static_cast<int32_t>(part.data() - all.data()) + index, std::move(reason));
}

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
    Outcome attempt;
    try {
      outcome.rows = Run(*query_, remaining, attempt.rejections);
      if (attempt.rejections.empty()) return outcome;
    } catch (const Error& error) {
      if (error.code() != kBadValue) throw;
      if (std::exchange(singled, true) && attempt.rejections.empty()) {
        throw Error(kBadValue, "the query fails on the batch as a whole: {}", error.message());
      }
      for (const std::string& text : plan_.row_wise_parts) {
        query::PreparedQuery part(engine_, text, plan_.sources, nullptr);
        RunSingling(part, remaining, remaining, attempt);
      }
    }
    for (auto& [index, reason] : attempt.rejections) outcome.rejections[origins[index]] = std::move(reason);
  }
}

Transformer::Outcome Transformer::Apply(Records records) {
  if (plan_.needs_whole_batch) return ApplyToBatch(records);
  Outcome outcome;
  RunSingling(*query_, records, records, outcome);
  return outcome;
}

}  // namespace lakepipe::flow

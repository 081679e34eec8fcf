#include "base/arrow/picked_rows.h"

#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>

#include "base/arrow/status.h"

namespace lakepipe {

PickedRows PickedRows::Of(const arrow::RecordBatch& batch) {
  PickedRows rows{batch.schema(), batch.num_rows()};
  for (const auto& column : batch.column_data()) rows.columns.push_back({column});
  return rows;
}

std::shared_ptr<arrow::ArrayData> PickedRows::Gather(int column) const {
  const auto& [values, picks] = columns[column];
  return picks ? Unwrap(arrow::compute::Take(arrow::Datum(values), arrow::Datum(picks),
                                             arrow::compute::TakeOptions::NoBoundsCheck()))
                     .array()
               : values;
}

std::shared_ptr<arrow::RecordBatch> PickedRows::Gather() const {
  arrow::ArrayDataVector gathered;
  for (int column = 0; column < std::ssize(columns); ++column) gathered.push_back(Gather(column));
  return arrow::RecordBatch::Make(schema, count, std::move(gathered));
}

}  // namespace lakepipe

#include "base/arrow/take.h"

#include <arrow/array/array_primitive.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>

#include "base/arrow/status.h"

namespace lakepipe {

std::shared_ptr<arrow::RecordBatch> TakeRows(const std::shared_ptr<arrow::RecordBatch>& batch,
                                             const std::vector<int32_t>& rows) {
  if (rows.empty()) return batch->Slice(0, 0);
  const arrow::Int32Array indexes(std::ssize(rows), arrow::Buffer::Wrap(rows));
  return Unwrap(arrow::compute::Take(arrow::Datum(batch), arrow::Datum(indexes))).record_batch();
}

}  // namespace lakepipe

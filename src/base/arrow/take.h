#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <vector>

// Picks rows out of a batch.
namespace lakepipe {

// The given rows of `batch`, in that order.
std::shared_ptr<arrow::RecordBatch> TakeRows(const std::shared_ptr<arrow::RecordBatch>& batch,
                                             const std::vector<int32_t>& rows);

}  // namespace lakepipe

#pragma once

#include "flow/batch/record_query.h"

// Rows are compared by a hash of their values.
namespace lakepipe::audit {

// One for each row, of those columns.
std::vector<uint64_t> HashRows(const flow::RowBatches& batches, const std::vector<int>& columns);

}  // namespace lakepipe::audit

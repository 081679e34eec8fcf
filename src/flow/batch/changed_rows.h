#pragma once

#include "flow/position/ledger.h"
#include "flow/spec.h"
#include "iceberg/write/row_delta.h"

// Runs a DELETE, an UPDATE or a MERGE, for a statement or for a pipe.
namespace lakepipe::flow {

// `plan` is query::CompileChange()'s for `table`, of which it reads only `files`. What it does is added to
// `delta` and `counts`.
void ChangeRows(const Services& services, const query::Plan& plan, const iceberg::Table& table,
                const std::vector<iceberg::ScanFile>& files, iceberg::RowDelta& delta, RowCounts& counts);

}  // namespace lakepipe::flow

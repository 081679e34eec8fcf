#pragma once

#include "base/arrow/picked_rows.h"
#include "iceberg/spec/schema.h"

// uuid, time and fixed are text or bytes in memory, and have types of their own in Parquet.
namespace lakepipe::iceberg {

// Throws kBadValue for a value that such a type cannot hold, and for a missing one that is required.
PickedRows AsStored(const Schema& schema, PickedRows rows);

}  // namespace lakepipe::iceberg

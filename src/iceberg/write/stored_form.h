#pragma once

#include "iceberg/spec/schema.h"

// uuid, time and fixed are text or bytes in memory, and have types of their own in Parquet.
namespace lakepipe::iceberg {

// At any depth.
bool IsStoredOtherwise(const Field& field);
// Throws kBadValue for a value that the type cannot hold.
std::shared_ptr<arrow::ArrayData> InStoredForm(const arrow::Array& array, const Field& field);

}  // namespace lakepipe::iceberg

#pragma once

#include <map>

#include "iceberg/spec/schema.h"

// Finds the nulls that a schema forbids, before they reach a file.
namespace lakepipe::iceberg {

// Other engines can require a value inside a struct, a list or a map, which SQL's types cannot say.

// Whether the schema does, apart from map keys.
bool HasRequiredNestedFields(const Schema& schema);
// The rows that lack such a value, each with the reason.
std::map<int64_t, std::string> FindMissingValues(const arrow::RecordBatch& batch);

}  // namespace lakepipe::iceberg

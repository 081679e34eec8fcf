#pragma once

#include "iceberg/spec/data_file.h"

// Carries the fields that other writers put into manifests and their lists over into those that we write.
namespace lakepipe::iceberg {

// The fields of the Avro record `found` that `ours` lacks, made optional. Null if there are none.
std::shared_ptr<const Json> UnknownSchemas(const Json& found, const Json& ours);
// What `record` has for those.
UnknownFields TakeUnknown(const std::shared_ptr<const Json>& schemas, const Json& record);

// Adds those that the Avro record `schema` has not yet.
void AddUnknownSchemas(const UnknownFields& unknown, Json& schema);
void AddUnknownValues(const UnknownFields& unknown, Json& record);

}  // namespace lakepipe::iceberg

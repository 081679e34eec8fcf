#pragma once

#include "iceberg/spec/schema.h"

// The default values of format version 3, which a schema holds as JSON.
namespace lakepipe::iceberg {

// What the field holds in files that were written before it was added.
inline constexpr const char* kInitialDefault = "initial-default";
// What a writer stores when it is given no value.
inline constexpr const char* kWriteDefault = "write-default";

bool HasDefault(const Field& field, const char* which);
// Of a primitive field; NULL if it has none. Throws kUnsupported if it cannot be read.
Datum DefaultOf(const Field& field, const char* which);
// NULL removes it.
void SetDefault(Field& field, const char* which, const Datum& value);

}  // namespace lakepipe::iceberg

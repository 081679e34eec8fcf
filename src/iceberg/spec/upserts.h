#pragma once

#include "iceberg/spec/metadata.h"

// How a table says that writers are to upsert, as Flink reads it.
namespace lakepipe::iceberg {

inline constexpr const char* kUpsertProperty = "write.upsert.enabled";

inline bool IsKeyed(const Schema& schema, const Properties& properties) {
  const auto upserts = properties.find(kUpsertProperty);
  return !schema.identifier_field_ids.empty() && upserts != properties.end() &&
         EqualsIgnoreCase(upserts->second, "true");
}

}  // namespace lakepipe::iceberg

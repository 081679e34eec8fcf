#pragma once

#include <nlohmann/json.hpp>

#include "iceberg/spec/schema.h"

// The Avro schemas of manifests and manifest lists, with the field ids that Iceberg's specification fixes.
namespace lakepipe::iceberg {

Json ManifestSchema(const std::vector<Field>& partition, int format_version);
Json ManifestListSchema(int format_version);

std::string AvroName(std::string_view name);
size_t DecimalBytes(const Field& field);

}  // namespace lakepipe::iceberg

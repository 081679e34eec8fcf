#pragma once

#include <nlohmann/json.hpp>

#include "iceberg/spec/metadata.h"

namespace lakepipe::iceberg {

// A manifest or a manifest list under its writer's own schema, so that it can be edited without losing what
// we do not model. Records are as avro::ReadContainer() gives them.
struct AvroFile {
  Properties header;
  std::vector<Json> records;

  // Throws kCorrupt.
  static AvroFile Parse(std::string_view bytes);
  std::string Serialize() const;
};

// In a form that avro::WriteContainer() takes.
Json SchemaInHeader(const Properties& header);

}  // namespace lakepipe::iceberg

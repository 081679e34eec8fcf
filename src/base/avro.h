#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

// Avro container files. Records are JSON objects; bytes and fixed are JSON strings holding raw bytes, and
// a union is its branch's value.
namespace lakepipe::avro {

// Writes `schema` into the header as given, custom attributes included. Unions must be null plus one type.
std::string WriteContainer(const Json& schema, std::map<std::string, std::string> metadata, size_t count,
                           const std::function<Json(size_t index)>& record);

// Decodes by the file's own schema. Throws kCorrupt.
std::vector<Json> ReadContainer(std::string_view bytes);

}  // namespace lakepipe::avro

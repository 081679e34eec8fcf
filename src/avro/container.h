#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/text.h"

// Avro container files. Records are JSON objects; bytes and fixed are JSON strings holding raw bytes, and
// a union is its branch's value.
namespace lakepipe::avro {

// Writes `schema` into the header as given, custom attributes included. Unions must be null plus one type.
std::string WriteContainer(const Json& schema, std::map<std::string, std::string> metadata, size_t count,
                           const std::function<Json(size_t index)>& record);

// A field whose field-id is at least this is keyed by that number, since its name may change.
inline constexpr int kFirstKeyedId = 1000;

// The metadata in a file's header. Throws kCorrupt.
std::map<std::string, std::string> ReadHeader(std::string_view bytes);

// Decodes by the file's own schema, leaving out null fields and those named in `skipped`. Throws kCorrupt.
void ReadContainer(std::string_view bytes, const std::function<void(Json record)>& take,
                   const Strings& skipped = {});

}  // namespace lakepipe::avro

#pragma once

#include <optional>
#include <string>

// The files that Confluent's serializers and registry take for granted, and so list no reference to.
namespace lakepipe::formats {

// The text of one under google/type or confluent/type. Those under google/protobuf come with the library.
std::optional<std::string> KnownProtoFile(const std::string& name);

}  // namespace lakepipe::formats

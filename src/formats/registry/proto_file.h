#pragma once

#include <string>

namespace google::protobuf {
class FileDescriptorProto;
}

// A registry gives a Protobuf schema as .proto text, or as the base64 of its descriptor. These read either,
// without looking at what it imports.
namespace lakepipe::formats {

// How a file came by the message types for its maps' entries.
enum class MapEntries {
  kImplied,  // By `map<K, V>`.
  kSpeltOut,
};

// Throws kCorrupt.
MapEntries ReadProtoFile(const std::string& text, google::protobuf::FileDescriptorProto& file);
bool IsProtoFile(const std::string& text);

}  // namespace lakepipe::formats

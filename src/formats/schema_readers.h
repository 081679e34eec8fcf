#pragma once

#include "formats/exact.h"
#include "formats/registry.h"

namespace lakepipe::formats {

// Adds the messages of one writer's schema to a struct column. Not thread-safe.
class SchemaReader {
 public:
  virtual ~SchemaReader() = default;
  // Throws kCorrupt for bytes that do not follow the schema.
  virtual bool Add(std::string_view body) = 0;
};

// Where a reader puts its values.
struct Destination {
  ColumnBuilder& root;
  ExactConverter& converter;
  Problem& problem;
};

// These throw kCorrupt for a schema that cannot be used. A type is always a struct.
std::unique_ptr<SchemaReader> NewAvroReader(const WriterSchema& schema, const Destination& destination);
ValueType AvroType(const WriterSchema& schema);

std::unique_ptr<SchemaReader> NewProtobufReader(const WriterSchema& schema, const std::vector<int>& indexes,
                                                const Destination& destination);
ValueType ProtobufType(const WriterSchema& schema, const std::vector<int>& indexes);

ValueType JsonSchemaType(const WriterSchema& schema);

// For each of `wanted`, its place in `given`, or -1: the same name, or else the same but for letter case.
std::vector<int> MatchNames(const std::vector<std::string>& wanted, const std::vector<std::string>& given);

std::unique_ptr<MessageDecoder> NewRegistryDecoder(const MessageFormat& format,
                                                   const std::vector<int>& wanted, const TimeZone& zone);

}  // namespace lakepipe::formats

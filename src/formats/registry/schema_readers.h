#pragma once

#include "formats/columns/exact.h"
#include "formats/registry/registry.h"

namespace lakepipe::formats {

// Adds the messages of one writer's schema to a struct column. Not thread-safe.
class SchemaReader {
 public:
  virtual ~SchemaReader() = default;
  // Throws kCorrupt for bytes that do not follow the schema.
  virtual bool Add(std::string_view body) = 0;

  // Not empty if the message just added has top-level fields, and none of them is a column.
  std::string_view stray_reason() const { return stray_reason_; }

 protected:
  std::string_view stray_reason_;
};

// Where a reader puts its values.
struct Destination {
  const ValueType& columns;
  ColumnBuilder& root;  // Those of them that are used.
  ExactConverter& converter;
  Problem& problem;
};

// These throw kCorrupt for a schema that cannot be used. `history` may be null. Widening adds to a struct of
// columns what the schema has beyond them.
std::unique_ptr<SchemaReader> NewAvroReader(const WriterSchema& schema, SchemaHistory* history,
                                            const Destination& destination);
void WidenForAvro(ValueType& columns, const WriterSchema& schema, SchemaHistory* history);

std::unique_ptr<SchemaReader> NewProtobufReader(const WriterSchema& schema, const std::vector<int>& indexes,
                                                SchemaHistory* history, const Destination& destination);
void WidenForProtobuf(ValueType& columns, const WriterSchema& schema, const std::vector<int>& indexes,
                      SchemaHistory* history);

ValueType JsonSchemaType(const WriterSchema& schema);

// For each of `wanted`, its place in `given`, or -1: the same name, or else the same but for letter case.
std::vector<int> MatchNames(const std::vector<std::string>& wanted, const std::vector<std::string>& given);
// Gives each of `wanted` that has no place one of the places left, if `is_renamed(wanted, given)`.
void MatchRenamed(std::vector<int>& places, size_t given,
                  const std::function<bool(size_t, size_t)>& is_renamed);
// The builder of one of a struct's fields. Null if `builder` is, or leaves that field out.
ColumnBuilder* BuilderOfField(ColumnBuilder* builder, const ValueType& fields, size_t index);

std::unique_ptr<MessageDecoder> NewRegistryDecoder(const MessageFormat& format,
                                                   const std::vector<int>& wanted, const TimeZone& zone);

}  // namespace lakepipe::formats

#pragma once

#include "avro/schema.h"
#include "formats/registry/registry.h"

namespace lakepipe::formats {

// A writer's Avro schema, whose root is a record or a union of records: any other type is the field `value`.
class AvroSchema {
 public:
  explicit AvroSchema(const WriterSchema& schema);
  AvroSchema(const AvroSchema&) = delete;
  AvroSchema& operator=(const AvroSchema&) = delete;

  const avro::Node& root() const { return *root_; }
  // Such a message is the bytes themselves, without a length.
  bool is_bare_bytes() const {
    return root_ == &wrapper_ && wrapper_.children[0]->kind == avro::Node::kBytes;
  }

 private:
  avro::Schema schema_;
  avro::Node wrapper_;
  const avro::Node* root_;
};

// For a timestamp, how many digits of a second it counts; otherwise 0.
int TimestampDigits(const avro::Node& type);
// None where Avro's own logical type says as much.
LogicalType ConnectTypeOf(const avro::Node& type);
// The branches that are not null. Any other type is its own one choice.
std::vector<const avro::Node*> Choices(const avro::Node& union_type);
// Without its namespace. For a type that has no name, its kind.
std::string ShortName(const avro::Node& type);
// What a union's branch is called where it does not go by its number.
std::string BranchName(const avro::Node& branch, const std::vector<const avro::Node*>& choices);

enum class Branches { kNumbered, kNamed };
// Nothing for a type that holds no value.
std::optional<ValueType> AvroType(const avro::Node& type, Branches branches);

}  // namespace lakepipe::formats

#pragma once

#include <google/protobuf/descriptor.h>

#include "formats/registry/schema_history.h"

namespace lakepipe::formats {

// A writer's Protobuf schema, and one message type in it.
class ProtobufSchema {
 public:
  ProtobufSchema(const WriterSchema& schema, const std::vector<int>& indexes);

  const google::protobuf::Descriptor& root() const { return *root_; }
  const google::protobuf::DescriptorPool& pool() const { return pool_; }

 private:
  void Import(const std::string& name, const std::string& text);
  const google::protobuf::FileDescriptor& Build(const std::string& name,
                                                google::protobuf::FileDescriptorProto& file);

  google::protobuf::DescriptorPool pool_;
  const google::protobuf::Descriptor* root_ = nullptr;
};

// Tells which column each field of a writer's schema belongs in. A field keeps its number when it is renamed,
// so the other versions tell its other names. Not thread-safe.
class ProtobufResolver {
 public:
  // `history` may be null. Both must outlive this.
  ProtobufResolver(const WriterSchema& writer, SchemaHistory* history) : writer_(writer), history_(history) {}

  // For each field of the struct `column`, the index of the message's field that fills it, or -1.
  std::vector<int> Fields(const google::protobuf::Descriptor& message, const ValueType& column);

 private:
  bool WasNamed(const google::protobuf::FieldDescriptor& field, const std::string& name);

  const WriterSchema& writer_;
  SchemaHistory* history_;
  std::optional<std::vector<std::unique_ptr<ProtobufSchema>>> versions_;
};

// The message types that stand for one value.
enum class WellKnown { kNone, kTimestamp, kWrapper, kDecimal, kDate, kJson };
WellKnown WellKnownOf(const google::protobuf::Descriptor& message);

}  // namespace lakepipe::formats

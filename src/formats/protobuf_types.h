#pragma once

#include <google/protobuf/descriptor.h>

#include "formats/registry.h"

namespace lakepipe::formats {

// A writer's Protobuf schema, and one message type in it.
class ProtobufSchema {
 public:
  ProtobufSchema(const WriterSchema& schema, const std::vector<int>& indexes);

  const google::protobuf::Descriptor& root() const { return *root_; }

 private:
  const google::protobuf::FileDescriptor* Add(const std::string& name, const std::string& text);

  google::protobuf::DescriptorPool pool_;
  const google::protobuf::Descriptor* root_ = nullptr;
};

// The message types that stand for one value.
enum class WellKnown { kNone, kTimestamp, kWrapper, kDecimal, kDate, kJson };
WellKnown WellKnownOf(const google::protobuf::Descriptor& message);

}  // namespace lakepipe::formats

#pragma once

#include "formats/inference.h"
#include "planning/sources/kafka_input.h"

namespace lakepipe::planning {

// Finding out what a topic's messages hold.

struct TopicSample {
  int32_t partitions = 0;
  int64_t offsets = 0;
  size_t records = 0;  // How many were looked at.
  std::optional<formats::Inference> inference;
  kafka::RecordBuffer newest;
};

// Looks at the newest records, and asks the input's registry.
TopicSample SampleTopic(const KafkaInput& input, kafka::Broker& broker);

// For read_kafka with a value format.
struct ValueSchema {
  query::Type type;
  int64_t id = 0;  // In the registry, if it came from there.
};
ValueSchema InferValueSchema(const KafkaInput& input, kafka::Broker& broker);
void DecodeValueAs(KafkaInput& input, const ValueSchema& schema);

// The same for its key format. A value is decoded first.
query::Type InferKeyType(const KafkaInput& input, kafka::Broker& broker);
void DecodeKeyAs(KafkaInput& input, const query::Type& type);

}  // namespace lakepipe::planning

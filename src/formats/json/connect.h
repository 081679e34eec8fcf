#pragma once

#include "formats/values/scalar.h"

namespace lakepipe::formats {

// What Kafka Connect's JsonConverter writes by default: {"schema": ..., "payload": ...}. It points into the
// reader's tree.
class ConnectEnvelope {
 public:
  // Nothing if the message is something else.
  static std::optional<ConnectEnvelope> Of(const JsonNode& message) {
    if (message.value.kind != JsonValue::kObject || message.size < 3) return std::nullopt;
    const std::string_view first = message.first_child()->key;
    return first == "schema" || first == "payload" ? Examine(message) : std::nullopt;
  }

  // The payload's fields, as far as the schema gives them.
  ValueType Columns() const;
  // The payload as plain JSON. Logical types are spelt out, unless their column takes them
  // in Connect's encoding: bytes, or a count.
  std::string Payload(const ValueType& columns) const;

 private:
  ConnectEnvelope(const JsonNode& schema, const JsonNode& payload) : schema_(&schema), payload_(&payload) {}
  static std::optional<ConnectEnvelope> Examine(const JsonNode& message);

  const JsonNode* schema_;
  const JsonNode* payload_;
};

// Whether these columns are for the envelope itself, so that it must stay closed.
bool DescribesEnvelope(const ValueType& columns);

}  // namespace lakepipe::formats

#pragma once

#include "flow/position/position.h"

// Where a flow starts, when it is created or reset.
namespace lakepipe::flow {

struct Reset {
  enum Kind { kNone, kValid, kEarliest, kLatest, kTimestamp };

  Kind kind = kNone;
  int64_t timestamp_ms = 0;

  // Whether it names a place in the topic, whatever has been loaded.
  bool overrides_position() const { return kind == kEarliest || kind == kLatest || kind == kTimestamp; }
};

// Resolves the start to numbers and commits it under a new epoch, without rows. Unless `reset` says
// otherwise it is the table's position, else `fallback`, else the group's, else what the settings ask for.
// `flow`, if given, becomes the owner's name.
Position EstablishPosition(const iceberg::Table& table, const std::string& key, kafka::Broker& broker,
                           const kafka::ClientSettings& settings, const kafka::Topic& topic,
                           const Reset& reset, const std::optional<Position>& fallback = std::nullopt,
                           const std::string& flow = "");

}  // namespace lakepipe::flow

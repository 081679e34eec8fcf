#pragma once

#include "base/error.h"
#include "flow/state.h"
#include "kafka/broker.h"

namespace lakepipe::flow {

// What a flow has done since it was started, and what it holds now.
struct Meter {
  int64_t input_bytes = 0;  // Keys and values of the committed records.
  int64_t commits = 0;
  int64_t commit_micros = 0;  // From each cut until its snapshot was in the catalog.
  int64_t memory_bytes = 0;   // Records and rows in hand, without librdkafka's queues.
  int64_t index_bytes = 0;    // Of its table's key index, on disk and in memory.
};

// A partition that the flow cannot read, while it goes on with the others.
struct Standstill {
  std::string cause;  // As kafka::Outage names it.
  std::string reason;
  int64_t since_ms = 0;
};
using Standstills = std::map<int32_t, Standstill>;

// How a flow is doing on one node, or on several.
struct Report {
  State state = State::kScheduling;
  std::optional<Error> trouble;  // The outage that it is waiting out, or what made it fail.
  int workers = 0;               // That it has, or will have when there is something to read.
  std::vector<int32_t> partitions;
  bool has_position = false;
  kafka::Offsets committed;
  Meter meter;
  Standstills standstills;

  // Takes in another node's. The state that needs most attention wins.
  void Merge(const Report& other);

  std::string Encode() const;
  static Report Decode(const std::string& text);
};

}  // namespace lakepipe::flow

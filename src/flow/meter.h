#pragma once

#include <cstdint>

namespace lakepipe::flow {

// What a flow has done since it was started, and what it holds now.
struct Meter {
  int64_t input_bytes = 0;  // Keys and values of the committed records.
  int64_t commits = 0;
  int64_t commit_micros = 0;  // From each cut until its snapshot was in the catalog.
  int64_t memory_bytes = 0;   // Records and rows in hand, without librdkafka's queues.
};

}  // namespace lakepipe::flow

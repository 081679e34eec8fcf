#pragma once

#include <cstdint>
#include <random>

#include "value.h"

namespace lakepipe::bench {

// Makes up a web shop's analytics events, with the fields of EVENT in datasets.py. The same seed gives the
// same events.
class EventGenerator {
 public:
  explicit EventGenerator(uint64_t seed) : random_(seed) {}

  struct Event {
    Value record;
    // Neither a heartbeat nor a bot's.
    bool wanted = false;
  };
  Event Next(int64_t event_id, int64_t received_ms);

 private:
  std::mt19937_64 random_;
};

}  // namespace lakepipe::bench

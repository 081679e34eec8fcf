#pragma once

#include "flow/position.h"
#include "flow/spec.h"

namespace lakepipe::flow {

inline constexpr Millis kShortestProbeInterval{1000};
inline constexpr Millis kLongestProbeInterval{5000};

// What one attempt of a Flow knows. It ends when any of this stops being true.
struct Run {
  iceberg::Table target;
  Position position;
  kafka::Topic topic;
  int threads = 0;
  int workers = 0;        // That a crew will have, at most.
  kafka::Offsets read;    // How far the workers have come.
  kafka::Offsets latest;  // At the last probe that Kafka answered.
  bool is_reachable = true;
  std::map<int32_t, std::pair<int64_t, SteadyClock::time_point>> last_progress;
  bool group_is_behind = true;
  bool warned_of_retention = false;
  int64_t batch_start_micros = NowMicros();
  SteadyClock::time_point last_busy;
  SteadyClock::time_point next_cut;
  SteadyClock::time_point next_probe;
  SteadyClock::time_point next_look_at_table;

  // The position is exactly the topic's end.
  bool is_idle() const;
};

Deadline Soon();
// Whether waiting may end that trouble.
bool MayPass(const Error& error);
bool Reached(const kafka::Offsets& offsets, const kafka::Offsets& ends);
kafka::Topic DescribeTopic(const Spec& spec);

}  // namespace lakepipe::flow

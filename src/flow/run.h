#pragma once

#include "flow/position.h"
#include "flow/spec.h"

namespace lakepipe::flow {

inline constexpr Millis kShortestProbeInterval{1000};
inline constexpr Millis kLongestProbeInterval{5000};
inline constexpr Millis kIdleProbeInterval{30'000};

// What one attempt of a Flow knows. It ends when any of this stops being true.
struct Run {
  iceberg::Table target;
  Position position;
  kafka::Topic topic;
  int threads = 0;
  int workers = 0;           // That a crew will have, at most.
  kafka::Offsets read;       // How far the workers have come.
  kafka::Offsets latest;     // Of its own partitions, at the last probe that Kafka answered.
  kafka::Offsets confirmed;  // How far they had come when Kafka last said that the topic is the same.
  bool is_reachable = true;
  // Each partition's offset, and how long workers have tried to get past it.
  std::map<int32_t, std::pair<int64_t, SteadyClock::duration>> stalls;
  SteadyClock::time_point stalls_counted;
  std::map<int32_t, SteadyClock::time_point> dry_at;  // From the workers' status.
  bool group_is_behind = true;
  bool warned_of_retention = false;
  int64_t batch_start_micros = NowMicros();
  SteadyClock::time_point last_busy;
  SteadyClock::time_point next_cut;
  SteadyClock::time_point next_probe;
  SteadyClock::time_point next_look_at_table;

  // The position is exactly the topic's end.
  bool is_idle() const;
  // Whether workers that have come to `next` hold records that are not committed.
  bool has_read(const kafka::Offsets& next) const;
};

Deadline Soon();
// Whether waiting may end that trouble.
bool MayPass(const Error& error);
bool Reached(const kafka::Offsets& offsets, const kafka::Offsets& ends);
kafka::Topic DescribeTopic(const Spec& spec);

}  // namespace lakepipe::flow

#pragma once

#include <optional>

#include "base/clock.h"

// When a flow takes workers, when it cuts their batch, and what they do next. It reads no clock and changes
// nothing.
namespace lakepipe::flow {

enum class StopRequest { kNone, kAfterCommit, kAtOnce };

// What a flow knows at one moment while it has workers.
struct Situation {
  // A commit up to certain offsets, for which a statement waits.
  enum class Awaited { kNothing, kUnread, kRead };

  SteadyClock::time_point now;
  StopRequest stop = StopRequest::kNone;
  Awaited awaited = Awaited::kNothing;
  bool is_outdated = false;  // The workers were made for another schema, topic or pool.
  bool must_yield = false;   // Other flows wait for the slots.
  bool can_read = true;      // Kafka answers, and the pool is not suspended.
  bool is_drained = false;   // All that Kafka is known to have is committed.

  // The batch in hand.
  bool is_split = false;  // It has holes until it is finished.
  bool is_stuck = false;  // Some of its backlog is in a partition that stands still.
  bool is_full = false;
  bool is_finished = false;

  // Since the slots were granted.
  bool has_read = false;
  bool has_read_backlog = false;  // All that the topic held then.
  bool backlog_is_due = false;

  SteadyClock::time_point cut_at = SteadyClock::time_point::max();
  SteadyClock::time_point probe_at = SteadyClock::time_point::max();
  SteadyClock::time_point yield_at = SteadyClock::time_point::max();    // At the latest, if it must.
  SteadyClock::time_point idle_at = SteadyClock::time_point::max();     // If it is drained.
  SteadyClock::time_point give_up_at = SteadyClock::time_point::max();  // On a split batch, after a stop.
};

struct Decision {
  enum class Next {
    kContinue,
    kReleaseWorkers,
    kEndAttempt,  // What is not cut by then will be read again.
  };

  bool cuts = false;
  Next next = Next::kContinue;
  SteadyClock::time_point wake_at;  // When to decide again, unless something happens before.
};

Decision Decide(const Situation& situation);

// What a flow knows while it has records to read, and no workers.
struct Backlog {
  SteadyClock::time_point now;
  bool can_read = true;
  bool has_room = false;     // Slots are free, so that nobody has to yield.
  bool has_trouble = false;  // Only loading can show that it is over.
  bool fills_a_batch = false;
  bool is_awaited = false;
  SteadyClock::time_point cut_at = SteadyClock::time_point::max();
  SteadyClock::time_point probe_at = SteadyClock::time_point::max();
};

// Until when it stays without workers. Nothing if it asks for them now.
std::optional<SteadyClock::time_point> IdleUntil(const Backlog& backlog);

}  // namespace lakepipe::flow

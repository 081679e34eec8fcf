#include "flow/cut_policy.h"

#include <algorithm>

namespace lakepipe::flow {
namespace {

// Workers say when they are full or finished, but not how far they have come.
constexpr Millis kWatchInterval{20};

bool YieldsNow(const Situation& situation) {
  // Not before it has read anything, or a slow first fetch would start over for ever.
  const bool had_its_turn = situation.has_read && situation.now >= situation.yield_at;
  return situation.must_yield && (situation.has_read_backlog || !situation.can_read || had_its_turn);
}

bool IsDue(const Situation& situation) {
  return situation.is_full || situation.now >= situation.cut_at ||
         situation.awaited == Situation::Awaited::kRead ||
         (situation.backlog_is_due && situation.has_read_backlog);
}

SteadyClock::time_point NextWake(const Situation& situation) {
  const SteadyClock::time_point soon = situation.now + kWatchInterval;
  if (situation.stop != StopRequest::kNone) return soon;
  const auto scheduled =
      situation.is_split ? situation.probe_at : std::min(situation.probe_at, situation.cut_at);
  const bool watches_progress =
      situation.awaited != Situation::Awaited::kNothing || situation.must_yield || situation.backlog_is_due;
  return watches_progress ? std::min(scheduled, soon) : scheduled;
}

}  // namespace

Decision Decide(const Situation& situation) {
  using enum Decision::Next;
  if (situation.stop == StopRequest::kAtOnce) return {.next = kEndAttempt};
  const bool stops = situation.stop == StopRequest::kAfterCommit;
  if (situation.is_split && !situation.is_finished) {
    const bool blocks_others = situation.must_yield && !situation.can_read;
    const bool gives_up = stops && situation.now >= situation.give_up_at;
    if (blocks_others || gives_up || situation.is_stuck) return {.next = kEndAttempt};
    return {.wake_at = NextWake(situation)};
  }
  if (stops || situation.is_outdated || situation.is_finished) return {.cuts = true, .next = kEndAttempt};
  if (YieldsNow(situation)) return {.cuts = true, .next = kReleaseWorkers};
  if (IsDue(situation)) return {.cuts = true, .wake_at = situation.now};
  if (situation.is_drained && situation.now >= situation.idle_at) return {.next = kReleaseWorkers};
  return {.wake_at = NextWake(situation)};
}

std::optional<SteadyClock::time_point> IdleUntil(const Backlog& backlog) {
  const bool is_due = backlog.now >= backlog.cut_at || backlog.fills_a_batch || backlog.is_awaited;
  if (backlog.can_read && (is_due || backlog.has_trouble || backlog.has_room)) return std::nullopt;
  return is_due ? backlog.probe_at : std::min(backlog.probe_at, backlog.cut_at);
}

}  // namespace lakepipe::flow

#include "flow/cut_policy.h"

#include <fmt/format.h>

#include <string>

#include "support/support.h"

namespace lakepipe::flow {
namespace {

// Every situation below is at the time 0.
constexpr SteadyClock::time_point At(int millis) { return SteadyClock::time_point(Millis(millis)); }

std::string Describe(const Decision& decision) {
  const std::string cut = decision.cuts ? "cut, " : "";
  if (decision.next == Decision::Next::kEndAttempt) return cut + "end";
  if (decision.next == Decision::Next::kReleaseWorkers) return cut + "release";
  if (decision.wake_at == SteadyClock::time_point::max()) return cut + "wait";
  return fmt::format("{}wait {}", cut,
                     std::chrono::floor<Millis>(decision.wake_at.time_since_epoch()).count());
}

TEST(CutPolicy, DecidesEachSituation) {
  using enum StopRequest;
  using enum Situation::Awaited;
  const std::tuple<const char*, Situation, const char*> cases[] = {
      {"nothing to do", {}, "wait"},
      {"the interval runs", {.cut_at = At(700), .probe_at = At(900)}, "wait 700"},
      {"a probe comes first", {.cut_at = At(700), .probe_at = At(300)}, "wait 300"},
      {"the interval is over", {.cut_at = At(0)}, "cut, wait 0"},
      {"a worker is full", {.is_full = true, .cut_at = At(700)}, "cut, wait 0"},
      {"the source has ended", {.is_finished = true}, "cut, end"},
      {"the schema has changed", {.is_outdated = true}, "cut, end"},

      {"a stop", {.stop = kAfterCommit}, "cut, end"},
      {"a stop at once", {.stop = kAtOnce, .is_full = true}, "end"},
      {"a stop wins over yielding",
       {.stop = kAfterCommit, .must_yield = true, .has_read_backlog = true},
       "cut, end"},

      {"a statement waits", {.awaited = kUnread, .cut_at = At(700)}, "wait 20"},
      {"its records are read", {.awaited = kRead, .cut_at = At(700)}, "cut, wait 0"},
      {"an overdue backlog", {.backlog_is_due = true}, "wait 20"},
      {"that backlog is read", {.has_read_backlog = true, .backlog_is_due = true}, "cut, wait 0"},
      {"a backlog that is not due is read", {.has_read_backlog = true}, "wait"},

      {"others want the slots", {.must_yield = true, .has_read = true, .yield_at = At(500)}, "wait 20"},
      {"and its turn is over", {.must_yield = true, .has_read = true, .yield_at = At(0)}, "cut, release"},
      {"but its first fetch is slow", {.must_yield = true, .yield_at = At(0)}, "wait 20"},
      {"and it has caught up", {.must_yield = true, .has_read_backlog = true}, "cut, release"},
      {"and Kafka is away", {.must_yield = true, .can_read = false}, "cut, release"},
      {"nobody wants the slots", {.can_read = false, .has_read = true, .yield_at = At(0)}, "wait"},

      {"quiet for a while", {.is_drained = true, .idle_at = At(500)}, "wait"},
      {"quiet for long", {.is_drained = true, .idle_at = At(0)}, "release"},
      {"slow, but not quiet", {.idle_at = At(0)}, "wait"},
      {"quiet, with a cut due", {.is_drained = true, .cut_at = At(0), .idle_at = At(0)}, "cut, wait 0"},

      {"a split batch is never cut in part",
       {.awaited = kRead, .is_outdated = true, .is_split = true, .is_full = true, .cut_at = At(0)},
       "wait 20"},
      {"it does not wake for the interval",
       {.is_split = true, .cut_at = At(0), .probe_at = At(300)},
       "wait 300"},
      {"it is cut when finished", {.is_split = true, .is_finished = true}, "cut, end"},
      {"a stop waits for it",
       {.stop = kAfterCommit, .is_split = true, .probe_at = At(0), .give_up_at = At(500)},
       "wait 20"},
      {"but not for ever", {.stop = kAfterCommit, .is_split = true, .give_up_at = At(0)}, "end"},
      {"nor does anything wait for a partition that stands still",
       {.is_split = true, .is_stuck = true},
       "end"},
      {"it keeps its slots",
       {.must_yield = true, .is_split = true, .has_read = true, .yield_at = At(0)},
       "wait 20"},
      {"unless it cannot read", {.must_yield = true, .can_read = false, .is_split = true}, "end"},
  };
  for (const auto& [what, situation, expected] : cases)
    EXPECT_EQ(Describe(Decide(situation)), expected) << what;
}

TEST(CutPolicy, AnIdleFlowTakesFreeWorkersAtOnceAndOthersWhenItsCommitIsDue) {
  const std::tuple<const char*, Backlog, std::optional<SteadyClock::time_point>> cases[] = {
      {"slots are free", {.has_room = true, .cut_at = At(700)}, std::nullopt},
      {"none are free", {.cut_at = At(700), .probe_at = At(900)}, At(700)},
      {"a probe comes first", {.cut_at = At(700), .probe_at = At(300)}, At(300)},
      {"the interval is over", {.cut_at = At(0)}, std::nullopt},
      {"a batch is full", {.fills_a_batch = true}, std::nullopt},
      {"a statement waits", {.is_awaited = true}, std::nullopt},
      {"after trouble", {.has_trouble = true}, std::nullopt},
      {"it cannot read",
       {.can_read = false, .has_room = true, .cut_at = At(0), .probe_at = At(300)},
       At(300)},
  };
  for (const auto& [what, backlog, expected] : cases) EXPECT_EQ(IdleUntil(backlog), expected) << what;
}

}  // namespace
}  // namespace lakepipe::flow

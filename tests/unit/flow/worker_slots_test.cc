#include "flow/workers/worker_slots.h"

#include <gtest/gtest.h>

#include <optional>

namespace lakepipe::flow {
namespace {

TEST(WorkerSlots, OnlyThoseThatHeldTheirsLongestMakeRoom) {
  WorkerSlots slots(4);
  int calls = 0;
  std::optional<WorkerSlots::Reservation> first(std::in_place, slots, 2, [] {});
  const WorkerSlots::Reservation second(slots, 2, [] {});
  EXPECT_FALSE(slots.HasRoom(1));
  EXPECT_FALSE(first->must_yield());

  const WorkerSlots::Reservation third(slots, 1, [&] { ++calls; });
  EXPECT_FALSE(third.is_granted());
  EXPECT_TRUE(first->must_yield());
  EXPECT_FALSE(second.must_yield());

  first.reset();
  EXPECT_TRUE(third.is_granted());
  EXPECT_EQ(calls, 1);
  EXPECT_TRUE(slots.HasRoom(1));
}

TEST(WorkerSlots, AFlowWiderThanAllSlotsRunsAloneAndIsNotOvertaken) {
  WorkerSlots slots(4);
  std::optional<WorkerSlots::Reservation> first(std::in_place, slots, 1, [] {});
  const WorkerSlots::Reservation wide(slots, 100, [] {});
  const WorkerSlots::Reservation narrow(slots, 1, [] {});
  EXPECT_FALSE(narrow.is_granted());
  first.reset();
  EXPECT_TRUE(wide.is_granted());
  EXPECT_TRUE(wide.must_yield());
  EXPECT_FALSE(narrow.is_granted());
}

}  // namespace
}  // namespace lakepipe::flow

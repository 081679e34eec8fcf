#include "flow/seats.h"

#include <gtest/gtest.h>

#include <optional>

namespace lakepipe::flow {
namespace {

TEST(Seats, OnlyThoseThatSatLongestMakeRoom) {
  Seats seats(4);
  int calls = 0;
  std::optional<Seats::Ticket> first(std::in_place, seats, 2, [] {});
  const Seats::Ticket second(seats, 2, [] {});
  EXPECT_FALSE(seats.HasRoom(1));
  EXPECT_FALSE(first->is_asked_to_leave());

  const Seats::Ticket third(seats, 1, [&] { ++calls; });
  EXPECT_FALSE(third.is_seated());
  EXPECT_TRUE(first->is_asked_to_leave());
  EXPECT_FALSE(second.is_asked_to_leave());

  first.reset();
  EXPECT_TRUE(third.is_seated());
  EXPECT_EQ(calls, 1);
  EXPECT_TRUE(seats.HasRoom(1));
}

TEST(Seats, AFlowWiderThanAllSeatsRunsAloneAndIsNotOvertaken) {
  Seats seats(4);
  std::optional<Seats::Ticket> first(std::in_place, seats, 1, [] {});
  const Seats::Ticket wide(seats, 100, [] {});
  const Seats::Ticket narrow(seats, 1, [] {});
  EXPECT_FALSE(narrow.is_seated());
  first.reset();
  EXPECT_TRUE(wide.is_seated());
  EXPECT_TRUE(wide.is_asked_to_leave());
  EXPECT_FALSE(narrow.is_seated());
}

}  // namespace
}  // namespace lakepipe::flow

#include "store/sessions.h"

#include "base/limits.h"
#include "store/state.h"
#include "support/support.h"

namespace lakepipe::store {
namespace {

TEST(Sessions, OneUsersFloodForgetsOnlyTheirOwnOldest) {
  StateDatabase state(":memory:");
  Sessions sessions(state);
  sessions.Put("quiet", "a", {.tag = "kept"});
  sessions.Put("busy", "a", {.tag = "forgotten"});
  state.Execute("UPDATE sessions SET used_ms = 0");
  for (int64_t number = 1; number < static_cast<int64_t>(limits::kSessions); ++number)
    state.Execute("INSERT INTO sessions VALUES ('busy', ?, '{}', ?)", {number, number});
  sessions.Put("busy", "b", {});
  EXPECT_EQ(sessions.Get("quiet", "a").tag, "kept");
  EXPECT_EQ(sessions.Get("busy", "a").tag, "");
}

}  // namespace
}  // namespace lakepipe::store

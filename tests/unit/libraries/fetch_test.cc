#include "base/text.h"
#include "kafka/fetch/fetch_size.h"
#include "kafka/fetch/log_cursor.h"
#include "kafka/net/dialer.h"
#include "support/support.h"

namespace lakepipe::kafka {
namespace {

using Verdict = LogCursor::Verdict;

class LogCursorTest : public testing::Test {
 protected:
  static constexpr NodeId kLeader = 1;
  static constexpr NodeId kFollower = 2;

  LogCursorTest() { cursor_.SetLeader({kLeader, LeaderEpoch{5}}); }

  Verdict Answer(const FetchedPartition& answer, LogPosition end = {}, NodeId node = kLeader) {
    return cursor_.Judge(answer, {.end = end}, node, true, now_);
  }

  LogCursor cursor_{{0, 100, Range::kNoEnd, LeaderEpoch{3}}};
  SteadyClock::time_point now_ = SteadyClock::now();
};

TEST_F(LogCursorTest, AFollowerIsNotBelievedThatAnOffsetIsGone) {
  Answer({.preferred_replica = kFollower});
  ASSERT_EQ(cursor_.Source(now_), kFollower);
  for (int i = 0; i < 50; ++i)
    ASSERT_EQ(Answer({.error = BrokerError::kOffsetOutOfRange}, {}, kFollower), Verdict::kRetry);
  EXPECT_EQ(cursor_.Source(now_), kLeader);
  EXPECT_TRUE(cursor_.needs_leader(now_));
  EXPECT_EQ(Answer({.error = BrokerError::kOffsetOutOfRange}), Verdict::kRetry);
  EXPECT_EQ(Answer({.error = BrokerError::kOffsetOutOfRange}), Verdict::kLost);
}

TEST_F(LogCursorTest, ACutThroughWhatWasOnlyFetchedLosesNothing) {
  ASSERT_EQ(Answer({.high_watermark = 200}, {200, LeaderEpoch{4}}), Verdict::kBatches);
  cursor_.NoteRead({120, LeaderEpoch{4}}, nullptr);
  EXPECT_EQ(Answer({.diverges_at = 150}), Verdict::kRestart);
  EXPECT_FALSE(cursor_.is_in_doubt());
  EXPECT_EQ(cursor_.NextRequest().offset, 120);
}

TEST_F(LogCursorTest, OnlyMarkersBeyondTheEpochsEndAreNoCut) {
  ASSERT_EQ(Answer({.diverges_at = 98}), Verdict::kRestart);
  EXPECT_EQ(cursor_.NextRequest().offset, 98);
  EXPECT_EQ(cursor_.Remaining().begin, 100);
  const Record next{.offset = 100, .leader_epoch = LeaderEpoch{4}};
  EXPECT_EQ(cursor_.NoteRead({101, LeaderEpoch{4}}, &next), Verdict::kRestart);
  EXPECT_FALSE(cursor_.is_in_doubt());
  EXPECT_EQ(cursor_.NextRequest().offset, 100);
}

TEST_F(LogCursorTest, ALogWithoutOurEpochIsCutThoughItIsLongEnough) {
  ASSERT_EQ(Answer({.diverges_at = 150}), Verdict::kRestart);
  const Record older{.offset = 99, .leader_epoch = LeaderEpoch{2}};
  EXPECT_EQ(cursor_.NoteRead({100, LeaderEpoch{2}}, &older), Verdict::kLost);
  EXPECT_EQ(cursor_.parting(), 99);
}

TEST(FetchSize, GrowsOnlyWhileAFarBrokerKeepsTheReaderWaiting) {
  const auto settled = [](const FetchSize::Outcome& outcome) {
    FetchSize size;
    for (int i = 0; i < 20; ++i) size.Note(outcome);
    return size.bytes();
  };
  EXPECT_EQ(settled({true, true, Millis(50)}), 20'000'000);
  EXPECT_EQ(settled({true, true, Millis(5000)}), FetchSize::kMost);
  EXPECT_EQ(settled({true, true, Millis(1)}), FetchSize::kLeast);
  EXPECT_EQ(settled({true, false, Millis(50)}), FetchSize::kLeast);
  EXPECT_EQ(settled({false, true, Millis(500)}), FetchSize::kLeast);
}

TEST(Address, IsReadAsLibrdkafkaReadsIt) {
  EXPECT_EQ(ParseAddress("SASL_SSL://a.test:9093/"), (Address{"a.test", "9093"}));
  EXPECT_EQ(ParseAddress("a.test"), (Address{"a.test", "9092"}));
  EXPECT_EQ(ParseAddress("[::1]:1"), (Address{"::1", "1"}));
  EXPECT_EQ(ParseAddress("::1"), (Address{"::1", "9092"}));
}

// A real broker shows that the proof is right. This one does not know the password.
TEST(Scram, RefusesABrokerThatCannotProveItself) {
  const auto outcome = [](const std::string& challenge) {
    Strings sent;
    const std::string_view code = CodeOf([&] {
      LogInByScram("SHA256", "a,b=c", "secret", "ours", [&](std::string_view message) {
        sent.emplace_back(message);
        return sent.size() == 1 ? challenge : "v=" + Base64(std::string(32, 'x'));
      });
    });
    EXPECT_EQ(sent.at(0), "n,,n=a=2Cb=3Dc,r=ours");
    return fmt::format("{} after {}", code, sent.size());
  };
  EXPECT_EQ(outcome("r=ours+theirs,s=c2FsdA==,i=4096"), "kafka_unavailable after 2");
  EXPECT_EQ(outcome("r=theirs,s=c2FsdA==,i=4096"), "kafka_unavailable after 1");
  EXPECT_EQ(outcome("r=ours+theirs,s=c2FsdA==,i=1"), "kafka_unavailable after 1");
}

TEST(Batches, AnOldFormatIsLeftToLibrdkafka) {
  std::string message(40, '\0');
  message[16] = 1;
  EXPECT_THROW(SkimBatches(message, {}), NeedsLibrary);
}

}  // namespace
}  // namespace lakepipe::kafka

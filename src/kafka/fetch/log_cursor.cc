#include "kafka/fetch/log_cursor.h"

#include <utility>

namespace lakepipe::kafka {
namespace {

constexpr Millis kRetryTime{100};
constexpr std::chrono::minutes kReplicaLease{5};
constexpr std::chrono::seconds kLeaderTime{30};
// A missing offset is asked for again, with time for newer metadata. A leader that is older than the records
// which we have read may only think that it still leads, so it gets longer.
constexpr int kMissesBelieved = 2;
constexpr int kMissesBelievedOfOldLeader = 20;

}  // namespace

LogCursor::LogCursor(const Range& range)
    : partition_(range.partition), end_(range.end), read_{range.begin, range.leader_epoch}, fetched_(read_) {}

Range LogCursor::Remaining() const {
  const LogPosition position = doubt_ ? doubt_->wanted : read_;
  return {partition_, position.offset, end_, position.epoch};
}

void LogCursor::LeaveReplica(Time now) {
  if (std::exchange(replica_until_, {}) > now) leader_until_ = now + kLeaderTime;
}

LogCursor::Verdict LogCursor::Restart(LogPosition position) {
  read_ = fetched_ = position;
  log_end_.reset();
  return Verdict::kRestart;
}

LogCursor::Verdict LogCursor::Retry(Time now) {
  retry_at_ = now + kRetryTime;
  return Verdict::kRetry;
}

LogCursor::Verdict LogCursor::Lose() {
  is_lost_ = true;
  return Verdict::kLost;
}

LogCursor::Verdict LogCursor::JudgeMissingOffset(Time now) {
  const bool is_old = leader_.epoch < fetched_.epoch;
  return ++misses_ < (is_old ? kMissesBelievedOfOldLeader : kMissesBelieved) ? Retry(now) : Lose();
}

LogCursor::Verdict LogCursor::Judge(const FetchedPartition& answer, const WholeBatches& whole, NodeId node,
                                    bool reads_committed, Time now) {
  const bool has_changed = answer.diverges_at || answer.error == BrokerError::kOffsetOutOfRange;
  if (node != leader_.node && (has_changed || answer.error != BrokerError::kNone)) {
    LeaveReplica(now);
    return Retry(now);
  }
  // The change may concern only what has not been handed out.
  if (has_changed && fetched_ != read_) return Restart(read_);
  if (answer.error == BrokerError::kOffsetOutOfRange) return JudgeMissingOffset(now);
  if (answer.error != BrokerError::kNone) return IsRetriable(answer.error) ? Retry(now) : Verdict::kFailed;
  misses_ = 0;
  if (answer.diverges_at) {
    // A position lies beyond its epoch's end also if only markers or aborted records follow the last record.
    const LogPosition wanted = doubt_ ? doubt_->wanted : read_;
    doubt_ = Doubt{wanted, std::max<int64_t>(std::min(*answer.diverges_at, wanted.offset - 1), 0)};
    return Restart({doubt_->from});
  }
  if (answer.preferred_replica != kNoNode && answer.preferred_replica != node) {
    replica_ = answer.preferred_replica;
    replica_until_ = now + kReplicaLease;
    if (whole.bytes.empty()) return Verdict::kNothing;
  }
  const bool was_unknown = !log_end_;
  log_end_ =
      reads_committed && answer.last_stable_offset >= 0 ? answer.last_stable_offset : answer.high_watermark;
  if (whole.end.offset > fetched_.offset) {
    fetched_ = whole.end;
    return Verdict::kBatches;
  }
  if (doubt_)
    return read_.offset >= answer.high_watermark && node == leader_.node ? Lose() : Verdict::kNothing;
  // Even no batches are news, the first time.
  return was_unknown && !has_backlog() ? Verdict::kBatches : Verdict::kNothing;
}

LogCursor::Verdict LogCursor::NoteRead(LogPosition position, const Record* examined) {
  read_ = position;
  if (!doubt_) return Verdict::kNothing;
  const LogPosition wanted = doubt_->wanted;
  if (examined != nullptr && examined->offset < wanted.offset && examined->leader_epoch != wanted.epoch)
    return Lose();
  if (position.offset < wanted.offset) return Verdict::kNothing;
  doubt_.reset();
  return Restart({wanted.offset});
}

}  // namespace lakepipe::kafka

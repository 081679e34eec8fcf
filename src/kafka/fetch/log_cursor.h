#pragma once

#include "kafka/broker.h"
#include "kafka/protocol/batches.h"

namespace lakepipe::kafka {

// How far one partition has been fetched and read, which broker to ask, and what its answers mean. It does no
// input or output and reads no clock.
class LogCursor {
 public:
  using Time = SteadyClock::time_point;

  enum class Verdict {
    kNothing,
    kBatches,  // They are to be read.
    kRetry,    // Perhaps with another leader.
    kRestart,  // What was fetched and not read is void.
    kLost,     // The log no longer has the offset, or was cut below it.
    kFailed,   // With the answer's error.
  };

  explicit LogCursor(const Range& range);

  // The broker to ask, or kNoNode.
  NodeId Source(Time now) const { return now < replica_until_ ? replica_ : leader_.node; }
  bool is_fetched() const { return is_lost_ || (!doubt_ && fetched_.offset >= end_); }
  bool knows_end() const { return log_end_.has_value(); }
  bool has_backlog() const { return !log_end_ || fetched_.offset < *log_end_; }
  // Only a leader is believed that the log has changed, and it answers only a request that names no rack.
  bool needs_leader(Time now) const { return doubt_ || now < leader_until_; }
  Time retry_at() const { return retry_at_; }
  FetchRequest::Partition NextRequest() const {
    return {partition_, leader_.epoch, fetched_.offset, fetched_.epoch};
  }

  void SetLeader(TopicMetadata::Leader leader) { leader_ = leader; }
  void LeaveReplica(Time now);
  // Judges what `node` has answered to NextRequest(). `whole` is what SkimBatches() found in it.
  Verdict Judge(const FetchedPartition& answer, const WholeBatches& whole, NodeId node, bool reads_committed,
                Time now);

  // While the log may have been cut, records are read only to find that out.
  bool is_in_doubt() const { return doubt_.has_value(); }
  LogPosition read_position() const { return read_; }
  // Takes how far reading has come and, if in doubt, the one record that was read.
  Verdict NoteRead(LogPosition position, const Record* examined);

  // What has not been handed out yet.
  Range Remaining() const;
  // After kLost: the offset at which the old and the new log part, if that is the reason.
  std::optional<int64_t> parting() const { return doubt_ ? std::optional(doubt_->from) : std::nullopt; }

 private:
  struct Doubt {
    LogPosition wanted;
    int64_t from = 0;
  };

  Verdict Restart(LogPosition position);
  Verdict Retry(Time now);
  Verdict Lose();
  Verdict JudgeMissingOffset(Time now);

  int32_t partition_;
  int64_t end_;
  LogPosition read_;
  LogPosition fetched_;
  std::optional<int64_t> log_end_;
  std::optional<Doubt> doubt_;
  TopicMetadata::Leader leader_;
  NodeId replica_ = kNoNode;
  Time replica_until_;
  Time leader_until_;
  Time retry_at_;
  int misses_ = 0;
  bool is_lost_ = false;
};

}  // namespace lakepipe::kafka

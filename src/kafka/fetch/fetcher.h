#pragma once

#include <condition_variable>
#include <deque>

#include "kafka/fetch/fetch_size.h"
#include "kafka/fetch/link.h"
#include "kafka/fetch/log_cursor.h"
#include "kafka/fetch/reader.h"
#include "kafka/fetch/routes.h"

namespace lakepipe::kafka {

// Our own consumer. It fetches, decompresses and parses on the thread that polls, and keeps the next request
// to each broker under way meanwhile. Poll() throws NeedsLibrary before it has added anything.
class Fetcher final : public Reader {
 public:
  Fetcher(ClientSettings settings, std::function<void()> on_records);

  void Assign(const std::string& topic, const std::vector<Range>& ranges) override;
  void Release(int32_t partition) override;
  bool Poll(RecordBuffer& into, size_t max_records, Millis wait, Offsets& ends) override;
  bool is_throttled() const override;
  const Losses& losses() const override { return losses_; }

  // What has not been handed out yet.
  std::vector<Range> Remaining() const;

 private:
  struct Partition {
    Range range;
    LogCursor cursor{range};
    NodeId asked = kNoNode;  // The broker whose next reply counts.
    uint64_t served = 0;     // Those that got batches longest ago come first in a request.
  };
  struct Piece {
    std::shared_ptr<const Link::Reply> reply;
    FetchedPartition fetched;
    bool is_started = false;
  };

  void Exchange();
  void ApplyMetadata();
  void Route(Partition& partition, std::map<NodeId, std::vector<Partition*>>& by_node);
  void Ask(NodeId node, Link& link, std::vector<Partition*>& partitions, size_t brokers);
  void Collect(NodeId node, Link& link);
  void TakeAnswer(NodeId node, const std::shared_ptr<const Link::Reply>& reply, FetchedPartition answer);
  void Obey(Partition& partition, LogCursor::Verdict verdict);
  void Deliver(RecordBuffer& into, size_t max_records, Offsets& ends);
  void Arm(SteadyClock::time_point exchanged_at);
  void Wake();
  // Says where it happened.
  Error InPartition(int32_t partition, const Error& error) const;

  const ClientSettings settings_;
  const std::function<void()> on_records_;
  const std::string rack_;
  const FetchRequest blank_request_;
  std::string topic_;
  std::map<int32_t, Partition> partitions_;
  std::deque<Piece> pieces_;
  BatchReader batches_;
  FetchSize size_;
  int64_t largest_batch_ = 0;
  uint64_t served_ = 0;
  Losses losses_;
  std::optional<Error> failure_;

  std::mutex mutex_;
  std::condition_variable woken_;
  bool is_woken_ = false;
  // These have threads, which use what stands above them.
  Waker waker_{[this] { Wake(); }};
  Dialer dialer_{settings_};
  std::optional<Routes> routes_;
  std::map<NodeId, Link> links_;
};

}  // namespace lakepipe::kafka

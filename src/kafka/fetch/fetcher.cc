#include "kafka/fetch/fetcher.h"

#include "base/text.h"

namespace lakepipe::kafka {
namespace {

using Verdict = LogCursor::Verdict;

// The broker cuts a partition's last batch off, so each partition gets room for several.
constexpr int64_t kBatchesPerPartition = 8;
// At the end of its logs, it would otherwise send a request for each batch that arrives, at great cost to
// both sides.
constexpr Millis kPaceAtEnd{15};
constexpr int64_t kLeastPartitionBytes = int64_t{256} << 10;

// What the user has set. Its sizes are upper bounds.
FetchRequest BlankRequest(const ClientSettings& settings) {
  const auto number = [&](const char* key, int64_t otherwise) {
    return static_cast<int32_t>(settings.Number(key, otherwise));
  };
  return {.reads_committed = !EqualsIgnoreCase(settings.Text("isolation.level"), "read_uncommitted"),
          .max_wait_ms = number("fetch.wait.max.ms", 500),
          .min_bytes = number("fetch.min.bytes", 1),
          .max_bytes = std::max(number("fetch.max.bytes", INT32_MAX), 1),
          .partition_max_bytes = number("max.partition.fetch.bytes", INT32_MAX)};
}

}  // namespace

Fetcher::Fetcher(ClientSettings settings, std::function<void()> on_records)
    : settings_(std::move(settings)),
      on_records_(std::move(on_records)),
      rack_(settings_.Text("client.rack")),
      blank_request_(BlankRequest(settings_)),
      batches_({blank_request_.reads_committed, settings_.Flag("check.crcs", true),
                static_cast<size_t>(MostMessageBytes(settings_))}) {}

void Fetcher::Assign(const std::string& topic, const std::vector<Range>& ranges) {
  topic_ = topic;
  pieces_.clear();
  links_.clear();
  partitions_.clear();
  for (const Range& range : ranges) partitions_.try_emplace(range.partition, range);
  routes_.emplace(topic, settings_, dialer_, waker_);
}

void Fetcher::Release(int32_t partition) {
  partitions_.erase(partition);
  std::erase_if(pieces_, [&](const Piece& piece) { return piece.fetched.partition == partition; });
}

std::vector<Range> Fetcher::Remaining() const {
  std::vector<Range> ranges;
  for (const auto& [number, partition] : partitions_) {
    if (!losses_.contains(number)) ranges.push_back(partition.cursor.Remaining());
  }
  return ranges;
}

bool Fetcher::is_throttled() const {
  return std::ranges::any_of(links_, [](const auto& entry) { return entry.second.is_throttled(); });
}

bool Fetcher::Poll(RecordBuffer& into, size_t max_records, Millis wait, Offsets& ends) {
  if (!routes_) return false;
  for (const auto until = SteadyClock::now() + wait;;) {
    const auto exchanged_at = SteadyClock::now();
    if (!failure_) Exchange();
    const bool has_pieces = !pieces_.empty();
    if (!failure_) Deliver(into, max_records, ends);
    if (failure_) throw *std::exchange(failure_, std::nullopt);
    if (has_pieces) return true;
    Arm(exchanged_at);
    if (SteadyClock::now() >= until) return false;
    std::unique_lock lock(mutex_);
    if (!woken_.wait_until(lock, until, [&] { return std::exchange(is_woken_, false); })) return false;
  }
}

void Fetcher::Wake() {
  {
    const std::scoped_lock lock(mutex_);
    is_woken_ = true;
    woken_.notify_one();
  }
  if (on_records_) on_records_();
}

// Any time that has come since the exchange began may have been missed by it.
void Fetcher::Arm(SteadyClock::time_point exchanged_at) {
  auto next = routes_->due_at();
  for (const auto& [node, link] : links_) next = std::min(next, link.Arm(exchanged_at));
  for (const auto& [number, partition] : partitions_) {
    if (partition.cursor.retry_at() > exchanged_at) next = std::min(next, partition.cursor.retry_at());
  }
  waker_.WakeAt(next);
}

void Fetcher::Exchange() {
  // Beyond the budget, replies wait in their sockets.
  const auto has_room = [&] { return pieces_.empty() || !IsFetchBudgetOverdrawn(); };
  if (routes_->Update()) ApplyMetadata();
  for (auto& [node, link] : links_) {
    if (has_room()) Collect(node, link);
  }
  std::map<NodeId, std::vector<Partition*>> by_node;
  for (auto& [number, partition] : partitions_) Route(partition, by_node);
  std::erase_if(links_, [&](const auto& entry) { return !by_node.contains(entry.first); });
  for (auto& [node, partitions] : by_node) {
    Link& link = links_.try_emplace(node, routes_->metadata().brokers.at(node), settings_, dialer_, waker_)
                     .first->second;
    if (link.Prepare() && has_room() && !partitions.empty()) Ask(node, link, partitions, by_node.size());
  }
}

void Fetcher::ApplyMetadata() {
  const TopicMetadata& metadata = routes_->metadata();
  std::erase_if(links_, [&](const auto& entry) {
    const auto known = metadata.brokers.find(entry.first);
    return known == metadata.brokers.end() || known->second != entry.second.address();
  });
  for (auto& [number, partition] : partitions_) {
    const auto leader = metadata.leaders.find(number);
    partition.cursor.SetLeader(leader == metadata.leaders.end() ? TopicMetadata::Leader() : leader->second);
  }
}

void Fetcher::Route(Partition& partition, std::map<NodeId, std::vector<Partition*>>& by_node) {
  LogCursor& cursor = partition.cursor;
  if (cursor.is_fetched()) return;
  const auto now = SteadyClock::now();
  const auto is_known = [&](NodeId node) { return routes_->metadata().brokers.contains(node); };
  const auto is_sound = [&](NodeId node) {
    return is_known(node) && !(links_.contains(node) && links_.at(node).is_suspect());
  };
  if (!is_sound(cursor.Source(now))) {
    routes_->Doubt();
    cursor.LeaveReplica(now);
  }
  const NodeId node = cursor.Source(now);
  // It does not wait for a broker that is no longer its own.
  if (partition.asked != node || !links_.contains(node) || !links_.at(node).is_busy())
    partition.asked = kNoNode;
  if (!is_known(node)) return;
  std::vector<Partition*>& ready = by_node[node];
  if (now >= cursor.retry_at()) ready.push_back(&partition);
}

void Fetcher::Ask(NodeId node, Link& link, std::vector<Partition*>& partitions, size_t brokers) {
  FetchRequest request = blank_request_;
  request.topic = topic_;
  request.rack = rack_;
  std::ranges::stable_sort(partitions, {}, &Partition::served);
  int64_t backlogs = 0;
  for (Partition* partition : partitions) {
    partition->asked = node;
    request.partitions.push_back(partition->cursor.NextRequest());
    backlogs += partition->cursor.has_backlog() ? 1 : 0;
    if (partition->cursor.needs_leader(SteadyClock::now())) request.rack = "";
    // Its end is wanted at once, even if there is nothing before it.
    if (!partition->cursor.knows_end()) request.max_wait_ms = 0;
  }
  const int64_t least = std::max(kLeastPartitionBytes, kBatchesPerPartition * largest_batch_);
  const int64_t bytes =
      std::max(size_.bytes() / static_cast<int64_t>(brokers), std::min(least, FetchSize::kLeast * 2));
  request.max_bytes = static_cast<int32_t>(std::min<int64_t>(request.max_bytes, bytes));
  request.partition_max_bytes = static_cast<int32_t>(std::min<int64_t>(
      request.partition_max_bytes, std::max(least, bytes / std::max<int64_t>(backlogs, 1))));
  link.Send(std::move(request));
}

void Fetcher::Collect(NodeId node, Link& link) {
  const auto reply = link.Receive();
  if (!reply) return;
  FetchResponse response = ParseFetch(reply->response.body, topic_);
  if (response.error != BrokerError::kNone)
    throw Error(kKafkaUnavailable, "cannot read topic '{}': {}", topic_, Explain(response.error));
  if (response.throttle_ms > 0) link.Throttle(Millis(response.throttle_ms));
  size_.Note({reply->is_full, pieces_.empty(), reply->latency});
  largest_batch_ -= largest_batch_ / 8;
  for (FetchedPartition& answer : response.partitions) TakeAnswer(node, reply, std::move(answer));
  const auto is_behind = [&](const auto& entry) {
    const LogCursor& cursor = entry.second.cursor;
    return !cursor.is_fetched() && cursor.has_backlog() && cursor.Source(SteadyClock::now()) == node;
  };
  if (!reply->is_full && std::ranges::none_of(partitions_, is_behind)) link.Pace(kPaceAtEnd);
}

void Fetcher::TakeAnswer(NodeId node, const std::shared_ptr<const Link::Reply>& reply,
                         FetchedPartition answer) {
  const auto found = partitions_.find(answer.partition);
  if (found == partitions_.end() || found->second.asked != node) return;
  Partition& partition = found->second;
  partition.asked = kNoNode;
  WholeBatches whole;
  try {
    whole = SkimBatches(answer.batches, {partition.cursor.NextRequest().offset});
  } catch (const Error& error) {
    throw InPartition(answer.partition, error);
  }
  const Verdict verdict =
      partition.cursor.Judge(answer, whole, node, blank_request_.reads_committed, SteadyClock::now());
  if (verdict == Verdict::kFailed) {
    const bool is_denied = answer.error == BrokerError::kTopicAuthorizationFailed;
    throw InPartition(answer.partition,
                      Error(kKafkaUnavailable, "{}", Explain(answer.error))
                          .Hint("{}", is_denied ? "Grant this user READ on the topic" : ""));
  }
  if (verdict != Verdict::kBatches) return Obey(partition, verdict);
  partition.served = ++served_;
  largest_batch_ = std::max(largest_batch_, static_cast<int64_t>(whole.largest_bytes));
  answer.batches = whole.bytes;
  pieces_.push_back({reply, std::move(answer)});
}

void Fetcher::Obey(Partition& partition, Verdict verdict) {
  const int32_t number = partition.range.partition;
  if (verdict == Verdict::kRetry) routes_->Doubt();
  if (verdict != Verdict::kRestart && verdict != Verdict::kLost) return;
  partition.asked = kNoNode;
  std::erase_if(pieces_, [&](const Piece& piece) { return piece.fetched.partition == number; });
  if (verdict == Verdict::kRestart) return;
  const int64_t wanted = partition.cursor.Remaining().begin;
  const auto parting = losses_[number] = partition.cursor.parting();
  if (!failure_)
    failure_ = parting ? Truncation(topic_, partition.range, wanted, *parting)
                       : MissingOffset(topic_, number, wanted);
}

void Fetcher::Deliver(RecordBuffer& into, size_t max_records, Offsets& ends) {
  const size_t records = into.records().size() + max_records;
  const size_t bytes = into.bytes() + kBytesPerPoll;
  while (!pieces_.empty() && into.records().size() < records && into.bytes() < bytes) {
    Piece& piece = pieces_.front();
    const int32_t number = piece.fetched.partition;
    Partition& partition = partitions_.at(number);
    LogCursor& cursor = partition.cursor;
    if (!std::exchange(piece.is_started, true)) batches_.Start(piece.fetched, cursor.read_position());
    RecordBuffer examined;
    try {
      cursor.is_in_doubt() ? batches_.Read(examined, 1, SIZE_MAX) : batches_.Read(into, records, bytes);
    } catch (const Error& error) {
      throw InPartition(number, error);
    }
    if (!cursor.is_in_doubt()) ends[number] = batches_.position().offset;
    if (batches_.finished()) pieces_.pop_front();
    Obey(partition, cursor.NoteRead(batches_.position(),
                                    examined.records().empty() ? nullptr : examined.records().data()));
  }
}

Error Fetcher::InPartition(int32_t partition, const Error& error) const {
  return Error(error.code(), "cannot read topic '{}' partition {} from offset {}: {}", topic_, partition,
               partitions_.at(partition).cursor.Remaining().begin, error.message())
      .Hint("{}", error.hint());
}

}  // namespace lakepipe::kafka

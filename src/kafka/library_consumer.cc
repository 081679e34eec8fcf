#include <array>

#include "base/limits.h"
#include "kafka/client.h"
#include "kafka/fetch/fetch_budget.h"
#include "kafka/truncation.h"

namespace lakepipe::kafka {
namespace {

constexpr size_t kMessagesPerCall = 256;
constexpr ssize_t kPrefetchDistance = 4;
// librdkafka fixes a queue's size at the start, so each takes a small part of what is left.
constexpr int64_t kQueueBytes = 8 * limits::kMiB;
constexpr int64_t kQueueDivisor = 12;

Options FetchSettings(const std::string& group, int64_t queue_bytes) {
  // Small messages cost more in librdkafka's bookkeeping than in bytes, so their number is bounded too.
  constexpr int64_t kBytesPerMessage = 168;
  constexpr int64_t kPartitionBytes = int64_t{256} << 10;
  const int64_t fetch_bytes = queue_bytes / 4;
  return {{"group.id", group.empty() ? kReadingGroup : group},
          {"enable.partition.eof", "true"},
          {"check.crcs", "true"},
          // librdkafka rests a partition for this long whenever its queue is full. Its default is a second.
          {"fetch.queue.backoff.ms", "5"},
          {"queued.max.messages.kbytes", std::to_string(queue_bytes >> 10)},
          {"queued.min.messages", std::to_string(queue_bytes / kBytesPerMessage)},
          {"max.partition.fetch.bytes", std::to_string(std::min(fetch_bytes, kPartitionBytes))},
          {"fetch.max.bytes", std::to_string(fetch_bytes)},
          {"fetch.error.backoff.ms", "200"},
          // Nothing else tells it in time that a frozen broker's partitions have a new leader.
          {"topic.metadata.refresh.interval.ms", "3000"}};
}

Bytes BytesOf(const void* data, size_t size) {
  return data == nullptr ? Bytes() : std::string_view(static_cast<const char*>(data), size);
}

// Asking librdkafka costs three allocations a record, even when there are none. Only records of Kafka's
// present format have a leader epoch, and there the count of headers is the byte after the value.
bool MayHaveHeaders(const rd_kafka_message_t& message, LeaderEpoch leader_epoch) {
  return leader_epoch == LeaderEpoch::kUnknown || message.len == 0 ||
         static_cast<const char*>(message.payload)[message.len] != 0;
}

// Another thread has written it, so it is not in this core's cache.
void Prefetch(const rd_kafka_message_t& message) {
  constexpr size_t kLineBytes = 64;
  for (size_t at = 0; at <= std::min(message.len, 8 * kLineBytes); at += kLineBytes)
    __builtin_prefetch(static_cast<const char*>(message.payload) + at);
}

class LibraryConsumer final : public Reader {
 public:
  LibraryConsumer(const ClientSettings& settings, std::function<void()> on_records)
      : on_records_(std::move(on_records)),
        client_(RD_KAFKA_CONSUMER, settings, FetchSettings(settings.group, reservation_.bytes())) {
    rd_kafka_poll_set_consumer(client_.get());
    queue_.reset(rd_kafka_queue_get_consumer(client_.get()));
    if (!on_records_) return;
    rd_kafka_queue_cb_event_enable(
        queue_.get(), [](rd_kafka_t*, void* self) { static_cast<LibraryConsumer*>(self)->on_records_(); },
        this);
  }

  ~LibraryConsumer() override {
    rd_kafka_queue_cb_event_enable(queue_.get(), nullptr, nullptr);
    rd_kafka_assign(client_.get(), nullptr);
  }

  void Assign(const std::string& topic, const std::vector<Range>& ranges) override {
    topic_ = topic;
    const PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(ranges.size())));
    for (const Range& range : ranges) {
      rd_kafka_topic_partition_t* entry =
          rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), range.partition);
      entry->offset = begins_[range.partition] = range.begin;
      rd_kafka_topic_partition_set_leader_epoch(entry, std::to_underlying(range.leader_epoch));
    }
    if (const auto code = rd_kafka_assign(client_.get(), list.get()))
      throw client_.Failure("start reading", code);
  }

  void Release(int32_t partition) override {
    const PartitionList list(rd_kafka_topic_partition_list_new(1));
    rd_kafka_topic_partition_list_add(list.get(), topic_.c_str(), partition);
    rd_kafka_error_destroy(rd_kafka_incremental_unassign(client_.get(), list.get()));
  }

  bool Poll(RecordBuffer& into, size_t max_records, Millis wait, Offsets& ends) override {
    const size_t byte_limit = into.bytes() + kBytesPerPoll;
    std::array<rd_kafka_message_t*, kMessagesPerCall> messages{};
    size_t taken = 0;
    while (taken < max_records && into.bytes() < byte_limit) {
      // A call waits until its array is full, so only a call for one message may wait.
      const bool waiting = taken == 0 && wait.count() > 0;
      const size_t wanted = waiting ? 1 : std::min(messages.size(), max_records - taken);
      const ssize_t count = rd_kafka_consume_batch_queue(
          queue_.get(), waiting ? static_cast<int>(wait.count()) : 0, messages.data(), wanted);
      if (count <= 0) break;
      std::optional<Error> failure;
      for (ssize_t i = 0; i < count; ++i) {
        rd_kafka_message_t* message = messages[i];
        if (i + kPrefetchDistance < count) Prefetch(*messages[i + kPrefetchDistance]);
        if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR && doubts_.empty()) [[likely]] {
          Add(*message, into, failure);
        } else {
          TakeWithCare(*message, into, ends, failure);
        }
        rd_kafka_message_destroy(message);
      }
      if (failure) throw *std::move(failure);
      taken += count;
    }
    return taken > 0;
  }

  const Losses& losses() const override { return losses_; }

 private:
  void TakeWithCare(const rd_kafka_message_t& message, RecordBuffer& into, Offsets& ends,
                    std::optional<Error>& failure) {
    std::optional<Error> trouble;
    if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR && message.err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      trouble = Explain(message);
    } else if (doubts_.contains(message.partition) && message.offset < doubts_[message.partition].wanted) {
      trouble = Truncated(message.partition);
    } else if (!losses_.contains(message.partition)) {
      doubts_.erase(message.partition);
      if (message.err == RD_KAFKA_RESP_ERR_NO_ERROR) return Add(message, into, failure);
      ends[message.partition] = message.offset;
    }
    if (!failure) failure = std::move(trouble);
  }

  // The log was cut only if it has a record, or its end, between the epoch's end and the wanted offset.
  std::optional<Error> LookBehind(int32_t partition, const EpochEnd& doubt) {
    doubts_[partition] = doubt;
    Release(partition);
    const PartitionList list(rd_kafka_topic_partition_list_new(1));
    rd_kafka_topic_partition_list_add(list.get(), topic_.c_str(), partition)->offset = doubt.end;
    const Handle<rd_kafka_error_t, rd_kafka_error_destroy> error(
        rd_kafka_incremental_assign(client_.get(), list.get()));
    if (error) return client_.Failure("go on reading", rd_kafka_error_code(error.get()));
    return std::nullopt;
  }

  Error Truncated(int32_t partition) {
    const auto [wanted, end] = doubts_.at(partition);
    losses_[partition] = end;
    return Truncation(topic_, {partition, begins_.at(partition)}, wanted, end);
  }

  std::optional<Error> ExplainMissingOffset(const rd_kafka_message_t& event) {
    if (doubts_.contains(event.partition)) return Truncated(event.partition);
    if (const auto doubt = ParseEpochEnd(rd_kafka_message_errstr(&event)))
      return LookBehind(event.partition, *doubt);
    losses_.try_emplace(event.partition);
    return MissingOffset(topic_, event.partition,
                         event.offset >= 0 ? event.offset : begins_.at(event.partition));
  }

  void ReadHeaders(const rd_kafka_message_t& message, std::optional<Error>& failure) {
    rd_kafka_headers_t* headers = nullptr;
    if (const auto code = rd_kafka_message_headers(&message, &headers); code == RD_KAFKA_RESP_ERR_NO_ERROR) {
      const char* name = nullptr;
      const void* value = nullptr;
      size_t size = 0;
      while (rd_kafka_header_get_all(headers, headers_.size(), &name, &value, &size) ==
             RD_KAFKA_RESP_ERR_NO_ERROR) {
        headers_.push_back({name, BytesOf(value, size)});
      }
    } else if (code != RD_KAFKA_RESP_ERR__NOENT) {
      failure = Error(kCorrupt, "the headers at offset {} of topic '{}' partition {} cannot be read",
                      message.offset, topic_, message.partition);
    }
  }

  void Add(const rd_kafka_message_t& message, RecordBuffer& into, std::optional<Error>& failure) {
    const LeaderEpoch leader_epoch{rd_kafka_message_leader_epoch(&message)};
    headers_.clear();
    if (MayHaveHeaders(message, leader_epoch)) ReadHeaders(message, failure);
    rd_kafka_timestamp_type_t type = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
    const int64_t timestamp = rd_kafka_message_timestamp(&message, &type);
    into.Add({message.offset, timestamp, message.partition, leader_epoch,
              type == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME, BytesOf(message.key, message.key_len),
              BytesOf(message.payload, message.len), headers_});
  }

  std::optional<Error> Explain(const rd_kafka_message_t& event) {
    switch (event.err) {
      // librdkafka reconnects by itself.
      case RD_KAFKA_RESP_ERR__TRANSPORT:
      case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
      case RD_KAFKA_RESP_ERR__RESOLVE:
      case RD_KAFKA_RESP_ERR__TIMED_OUT:
      // Reading needs no permission on the group.
      case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED: return std::nullopt;
      case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
      case RD_KAFKA_RESP_ERR__LOG_TRUNCATION: return ExplainMissingOffset(event);
      // After some of these librdkafka steps over the damaged records, so reading must not go on.
      default:
        return Error(kKafkaUnavailable, "cannot read topic '{}' partition {}: {}", topic_, event.partition,
                     rd_kafka_message_errstr(&event));
    }
  }

  std::function<void()> on_records_;
  FetchReservation reservation_{kQueueBytes, kQueueDivisor};
  Client client_;
  Queue queue_;
  std::string topic_;
  Offsets begins_;
  std::map<int32_t, EpochEnd> doubts_;
  Losses losses_;
  std::vector<Header> headers_;
};

}  // namespace

std::unique_ptr<Reader> NewLibraryConsumer(const ClientSettings& settings, std::function<void()> on_records) {
  return std::make_unique<LibraryConsumer>(settings, std::move(on_records));
}

}  // namespace lakepipe::kafka

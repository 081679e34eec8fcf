#include "kafka/client.h"

namespace lakepipe::kafka {
namespace {

constexpr Millis kLeaveTimeout{2000};

Options MemberSettings(const std::string& group) {
  return {{"group.id", group},
          {"enabled_events", std::to_string(RD_KAFKA_EVENT_REBALANCE)},
          // A sticky assignor would leave every topic of one partition with the node that came first.
          {"partition.assignment.strategy", "roundrobin"},
          {"session.timeout.ms", "10000"},
          {"heartbeat.interval.ms", "1000"},
          {"max.poll.interval.ms", "180000"},
          // This is how the group learns of new partitions.
          {"topic.metadata.refresh.interval.ms", "10000"}};
}

class LibraryMembership final : public Membership {
 public:
  LibraryMembership(const ClientSettings& settings, const std::string& group, const std::string& topic,
                    std::function<void()> on_change)
      : on_change_(std::move(on_change)), client_(RD_KAFKA_CONSUMER, settings, MemberSettings(group)) {
    rd_kafka_poll_set_consumer(client_.get());
    queue_.reset(rd_kafka_queue_get_consumer(client_.get()));
    rd_kafka_queue_cb_event_enable(
        queue_.get(), [](rd_kafka_t*, void* self) { static_cast<LibraryMembership*>(self)->on_change_(); },
        this);
    const PartitionList topics(rd_kafka_topic_partition_list_new(1));
    rd_kafka_topic_partition_list_add(topics.get(), topic.c_str(), RD_KAFKA_PARTITION_UA);
    if (const auto code = rd_kafka_subscribe(client_.get(), topics.get()))
      throw client_.Failure("join a group", code);
  }

  // Saying so spares the others the session's timeout.
  ~LibraryMembership() override {
    rd_kafka_queue_cb_event_enable(queue_.get(), nullptr, nullptr);
    const Deadline deadline(kLeaveTimeout);
    rd_kafka_unsubscribe(client_.get());
    while (Poll().partitions && !deadline.passed()) {
      if (assignment_.is_revoked) Release();
      Serve(Millis(10));
    }
    // No event is answered from here on: rd_kafka_assign() waits for ever if the closing overtakes it.
    rd_kafka_error_destroy(rd_kafka_consumer_close_queue(client_.get(), queue_.get()));
    while (rd_kafka_consumer_closed(client_.get()) == 0 && !deadline.passed())
      rd_kafka_event_destroy(rd_kafka_queue_poll(queue_.get(), 10));
  }

  const Assignment& Poll() override {
    while (Serve(Millis(0))) {
    }
    return assignment_;
  }

  void Release() override {
    rd_kafka_assign(client_.get(), nullptr);
    assignment_ = {assignment_.number + 1};
  }

 private:
  bool Serve(Millis wait) {
    const Event event(rd_kafka_queue_poll(queue_.get(), static_cast<int>(wait.count())));
    if (!event) return false;
    const rd_kafka_resp_err_t code = rd_kafka_event_error(event.get());
    if (code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
      assignment_ = {assignment_.number + 1, std::set<int32_t>()};
      const rd_kafka_topic_partition_list_t* given = rd_kafka_event_topic_partition_list(event.get());
      for (const auto& entry : std::span(given->elems, given->cnt))
        assignment_.partitions->insert(entry.partition);
      // The workers' consumers do the fetching, so this one takes none of them.
      rd_kafka_assign(client_.get(), PartitionList(rd_kafka_topic_partition_list_new(0)).get());
    } else if (code == RD_KAFKA_RESP_ERR__REVOKE_PARTITIONS) {
      ++assignment_.number;
      assignment_.is_revoked = true;
    } else if (code > RD_KAFKA_RESP_ERR_NO_ERROR && !assignment_.partitions) {
      assignment_.problem = rd_kafka_err2str(code);
    }
    return true;
  }

  std::function<void()> on_change_;
  Client client_;
  Queue queue_;
  Assignment assignment_;
};

}  // namespace

std::unique_ptr<Membership> NewLibraryMembership(const ClientSettings& settings, const std::string& group,
                                                 const std::string& topic, std::function<void()> on_change) {
  return std::make_unique<LibraryMembership>(settings, group, topic, std::move(on_change));
}

}  // namespace lakepipe::kafka

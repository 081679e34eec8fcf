#include "kafka/producer.h"

#include "kafka/client.h"
// This one needs rdkafka.h before it.
#include <librdkafka/rdkafka_mock.h>

namespace lakepipe::kafka {

struct Producer::State {
  Client client;

  // Only failed deliveries are reported, and those as events.
  void CheckDeliveries(int wait_millis) const {
    const Queue events(rd_kafka_queue_get_main(client.get()));
    for (Event event; event.reset(rd_kafka_queue_poll(events.get(), wait_millis)), event; wait_millis = 0) {
      if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_DR)
        throw client.Failure("produce", rd_kafka_event_error(event.get()));
    }
  }
};

Producer::Producer(const std::string& brokers, int linger_millis, const std::string& codec)
    : state_(new State{Client(RD_KAFKA_PRODUCER, {.brokers = brokers},
                              {{"compression.type", codec},
                               {"batch.size", "262144"},
                               {"linger.ms", std::to_string(linger_millis)},
                               {"enable.idempotence", "true"},
                               {"message.timeout.ms", "60000"},
                               {"delivery.report.only.error", "true"},
                               {"enabled_events", std::to_string(RD_KAFKA_EVENT_DR)}})}) {}

Producer::~Producer() = default;

void Producer::Send(const std::string& topic, int partition, Bytes key, Bytes value) {
  const std::string_view key_bytes = key.value_or(std::string_view());
  const std::string_view value_bytes = value.value_or(std::string_view());
  while (const auto code = rd_kafka_producev(
             state_->client.get(), RD_KAFKA_V_TOPIC(topic.c_str()), RD_KAFKA_V_PARTITION(partition),
             RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(key_bytes.data(), key_bytes.size()),
             RD_KAFKA_V_VALUE(const_cast<char*>(value_bytes.data()), value_bytes.size()), RD_KAFKA_V_END)) {
    if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) throw state_->client.Failure("produce", code);
    state_->CheckDeliveries(5);
  }
}

void Producer::Flush() {
  while (rd_kafka_outq_len(state_->client.get()) > 0) state_->CheckDeliveries(10);
}

struct MockCluster::State {
  Client client{RD_KAFKA_PRODUCER, {}, {}};
  Handle<rd_kafka_mock_cluster_t, rd_kafka_mock_cluster_destroy> cluster{
      rd_kafka_mock_cluster_new(client.get(), 1)};
};

MockCluster::MockCluster() : state_(std::make_unique<State>()) {
  if (!state_->cluster) throw Error(kKafkaUnavailable, "cannot start the in-process broker");
}

void MockCluster::CreateTopic(const std::string& topic, int partitions) {
  if (const auto code = rd_kafka_mock_topic_create(state_->cluster.get(), topic.c_str(), partitions, 1))
    throw state_->client.Failure("create a topic", code);
}

MockCluster::~MockCluster() = default;

std::string MockCluster::address() const { return rd_kafka_mock_cluster_bootstraps(state_->cluster.get()); }

}  // namespace lakepipe::kafka

#include <algorithm>
#include <thread>
#include <utility>

#include "base/limits.h"
#include "base/text.h"
#include "kafka/client.h"
#include "kafka/end_watcher.h"
#include "kafka/readers.h"

namespace lakepipe::kafka {
namespace {

constexpr int kConnectSliceMillis = 250;

using Metadata = Handle<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;

PartitionList ListOf(const std::string& topic, const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = offset;
  }
  return list;
}

PartitionList ListOf(const Topic& topic, int64_t offset) {
  Offsets offsets;
  for (int32_t partition = 0; partition < topic.partitions; ++partition) offsets[partition] = offset;
  return ListOf(topic.name, offsets);
}

struct Connection {
  explicit Connection(const ClientSettings& settings) : client(RD_KAFKA_CONSUMER, settings, {}) {}

  Client client;
  EndWatcher watcher{client};
  std::shared_ptr<Readers> readers = std::make_shared<Readers>();
};

// A new topic, leader or group coordinator needs a moment.
template <typename Request>
Offsets WithRetries(Deadline deadline, const Request& request) {
  while (true) {
    try {
      return request();
    } catch (const Error&) {
      if (deadline.remaining_millis() < kConnectSliceMillis) throw;
      std::this_thread::sleep_for(Millis(50));
    }
  }
}

class LibraryBroker final : public Broker {
 public:
  LibraryBroker(ClientSettings settings, std::shared_ptr<Connection> connection)
      : settings_(std::move(settings)), connection_(std::move(connection)), client_(connection_->client) {}

  Strings ListTopics(Deadline deadline) override {
    const Metadata metadata = FetchMetadata(nullptr, deadline);
    Strings names;
    for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt))
      names.emplace_back(topic.topic);
    std::ranges::sort(names);
    return names;
  }

  Topic Describe(const std::string& name, Deadline deadline) override {
    const auto legal = [](char c) { return IsLetter(c) || IsDigit(c) || c == '.' || c == '_' || c == '-'; };
    if (name.empty() || name.size() > 249 || !std::ranges::all_of(name, legal)) {
      throw Error(kInvalid, "'{}' is not a topic name", Excerpt(name))
          .Hint("A name has letters, digits, '.', '_' and '-'");
    }
    const Handle<rd_kafka_topic_t, rd_kafka_topic_destroy> handle(
        rd_kafka_topic_new(client_.get(), name.c_str(), nullptr));
    const Metadata metadata = FetchMetadata(handle.get(), deadline);
    const rd_kafka_resp_err_t code =
        metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__BAD_MSG;
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
      throw Error(kNotFound, "topic '{}' does not exist at {}", name, settings_.brokers)
          .Hint("{}", Suggest(name, ListTopics(deadline), "Create the topic first"));
    }
    Require(code, fmt::format("describe topic '{}'", name));
    const bool has_controller =
        std::ranges::contains(std::span(metadata->brokers, metadata->broker_cnt),
                              rd_kafka_controllerid(client_.get(), 0), &rd_kafka_metadata_broker_t::id);
    return {name, metadata->topics[0].partition_cnt, has_controller ? TopicId(name, deadline) : ""};
  }

  Offsets Earliest(const Topic& topic, Deadline deadline) override {
    return Lookup(topic, RD_KAFKA_OFFSET_BEGINNING, deadline);
  }
  Offsets Latest(const Topic& topic, Deadline deadline) override {
    return Lookup(topic, RD_KAFKA_OFFSET_END, deadline);
  }

  Offsets AtTime(const Topic& topic, int64_t timestamp_ms, Deadline deadline) override {
    // The end is read first, so that a record arriving between the two requests is not skipped.
    const Offsets latest = Latest(topic, deadline);
    Offsets offsets = Lookup(topic, std::max<int64_t>(timestamp_ms, 0), deadline);
    offsets.insert(latest.begin(), latest.end());
    return offsets;
  }

  Offsets GroupOffsets(const Topic& topic, Deadline deadline) override {
    const std::string action = fmt::format("read the offsets of group '{}'", settings_.group);
    return WithRetries(deadline, [&] {
      const Handle<rd_kafka_ListConsumerGroupOffsets_t, rd_kafka_ListConsumerGroupOffsets_destroy> request(
          rd_kafka_ListConsumerGroupOffsets_new(group(), ListOf(topic, RD_KAFKA_OFFSET_INVALID).get()));
      return AskGroup(rd_kafka_ListConsumerGroupOffsets, request.get(),
                      rd_kafka_ListConsumerGroupOffsets_result_groups, deadline, action);
    });
  }

  void CommitGroupOffsets(const std::string& topic, const Offsets& offsets, Deadline deadline) override {
    if (offsets.empty()) return;
    const Handle<rd_kafka_AlterConsumerGroupOffsets_t, rd_kafka_AlterConsumerGroupOffsets_destroy> request(
        rd_kafka_AlterConsumerGroupOffsets_new(group(), ListOf(topic, offsets).get()));
    AskGroup(rd_kafka_AlterConsumerGroupOffsets, request.get(),
             rd_kafka_AlterConsumerGroupOffsets_result_groups, deadline,
             fmt::format("store the offsets of group '{}'", settings_.group));
  }

  bool IsCompacted(const std::string& topic, Deadline deadline) override {
    const Queue replies(rd_kafka_queue_new(client_.get()));
    const Handle<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
    rd_kafka_ConfigResource_t* asked = resource.get();
    rd_kafka_DescribeConfigs(client_.get(), &asked, 1, nullptr, replies.get());
    const Event reply = Await(replies, deadline, fmt::format("describe topic '{}'", topic));
    size_t count = 0;
    const auto** resources =
        rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(reply.get()), &count);
    if (count != 1) return false;
    // There are none for a reader without the right to ask.
    const auto** entries = rd_kafka_ConfigResource_configs(resources[0], &count);
    return std::ranges::any_of(std::span(entries, count), [](const rd_kafka_ConfigEntry_t* entry) {
      const char* value = rd_kafka_ConfigEntry_value(entry);
      return rd_kafka_ConfigEntry_name(entry) == std::string_view("cleanup.policy") && value != nullptr &&
             std::string_view(value).contains("compact");
    });
  }

  int GroupMembers(Deadline deadline) override {
    const std::string action = fmt::format("describe group '{}'", settings_.group);
    const Queue replies(rd_kafka_queue_new(client_.get()));
    const char* name = group();
    rd_kafka_DescribeConsumerGroups(client_.get(), &name, 1, nullptr, replies.get());
    const Event reply = Await(replies, deadline, action);
    size_t count = 0;
    const auto** groups = rd_kafka_DescribeConsumerGroups_result_groups(
        rd_kafka_event_DescribeConsumerGroups_result(reply.get()), &count);
    return count == 1 ? static_cast<int>(rd_kafka_ConsumerGroupDescription_member_count(groups[0])) : 0;
  }

  Offsets Divergence(const std::string& topic, const std::vector<Range>& ranges, Deadline deadline) override {
    return FindDivergence(*connection_->readers->New(settings_, {}), topic, ranges, deadline);
  }

  std::unique_ptr<Watch> WatchEnds(const std::string& topic, const Offsets& ends, Millis period,
                                   std::function<void()> on_change) override {
    return connection_->watcher.Add(topic, ends, period, std::move(on_change));
  }

  std::unique_ptr<Consumer> NewConsumer(std::function<void()> on_records) override {
    return connection_->readers->New(settings_, std::move(on_records));
  }

  std::string DescribeReader(const std::string& topic) const override {
    return connection_->readers->Describe(settings_, topic);
  }

  std::unique_ptr<Membership> Join(const std::string& name, const std::string& topic,
                                   std::function<void()> on_change) override {
    return NewLibraryMembership(settings_, name, topic, std::move(on_change));
  }

 private:
  const char* group() const { return settings_.group.empty() ? kReadingGroup : settings_.group.c_str(); }

  void Require(rd_kafka_resp_err_t code, std::string_view action) const {
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) throw client_.Failure(action, code);
  }

  Event Await(const Queue& replies, Deadline deadline, std::string_view action) const {
    Event reply(rd_kafka_queue_poll(replies.get(), deadline.remaining_millis()));
    Require(reply ? rd_kafka_event_error(reply.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT, action);
    return reply;
  }

  // The admin calls serve any group, so that flows can share a client.
  template <typename Send, typename Request, typename Results>
  Offsets AskGroup(Send send, Request* request, Results results, Deadline deadline, std::string_view action) {
    const Queue replies(rd_kafka_queue_new(client_.get()));
    const Handle<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
        rd_kafka_AdminOptions_new(client_.get(), RD_KAFKA_ADMIN_OP_ANY));
    // A request that we have given up on must not arrive much later, after newer offsets.
    rd_kafka_AdminOptions_set_request_timeout(
        options.get(), std::max<int>(deadline.remaining_millis(), limits::kKafkaProbeTimeout.count()),
        nullptr, 0);
    send(client_.get(), &request, 1, options.get(), replies.get());
    const Event reply = Await(replies, deadline, action);
    size_t count = 0;
    const rd_kafka_group_result_t** groups = results(reply.get(), &count);
    Require(
        count == 1 ? rd_kafka_error_code(rd_kafka_group_result_error(groups[0])) : RD_KAFKA_RESP_ERR__BAD_MSG,
        action);
    return OffsetsIn(*rd_kafka_group_result_partitions(groups[0]), RD_KAFKA_RESP_ERR_NO_ERROR, action);
  }

  Metadata FetchMetadata(rd_kafka_topic_t* topic, Deadline deadline) {
    // Connection errors pile up here, and the log has told us of them already.
    const Queue errors(rd_kafka_queue_get_main(client_.get()));
    while (Event(rd_kafka_queue_poll(errors.get(), 0))) {
    }
    const rd_kafka_metadata_t* metadata = nullptr;
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR__TRANSPORT;
    // Short waits at first, so that a wrong password is reported at once.
    for (int slice = kConnectSliceMillis; code != RD_KAFKA_RESP_ERR_NO_ERROR && !deadline.passed();
         slice *= 2) {
      code = rd_kafka_metadata(client_.get(), topic == nullptr ? 1 : 0, topic, &metadata,
                               std::min(slice, deadline.remaining_millis()));
      if (client_.refused() || slice > kConnectSliceMillis << 8) break;
    }
    Require(code, "reach Kafka");
    client_.ForgetProblem();
    return Metadata(metadata);
  }

  std::string TopicId(const std::string& name, Deadline deadline) {
    const char* names = name.c_str();
    const Handle<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> topics(
        rd_kafka_TopicCollection_of_topic_names(&names, 1));
    const Queue replies(rd_kafka_queue_new(client_.get()));
    rd_kafka_DescribeTopics(client_.get(), topics.get(), nullptr, replies.get());
    const Event reply = Await(replies, deadline, fmt::format("describe topic '{}'", name));
    size_t count = 0;
    const auto** described =
        rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(reply.get()), &count);
    const rd_kafka_Uuid_t* id = count == 1 ? rd_kafka_TopicDescription_topic_id(described[0]) : nullptr;
    if (id == nullptr ||
        (rd_kafka_Uuid_most_significant_bits(id) == 0 && rd_kafka_Uuid_least_significant_bits(id) == 0))
      return "";
    return rd_kafka_Uuid_base64str(id);
  }

  Offsets Lookup(const Topic& topic, int64_t time, Deadline deadline) {
    const std::string action = fmt::format("read the offsets of topic '{}'", topic.name);
    return WithRetries(deadline, [&] {
      const PartitionList list = ListOf(topic, time);
      Offsets offsets = OffsetsIn(
          *list, rd_kafka_offsets_for_times(client_.get(), list.get(), deadline.remaining_millis()), action);
      if (time < 0 && std::cmp_less(offsets.size(), topic.partitions))
        Require(RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE, action);
      return offsets;
    });
  }

  Offsets OffsetsIn(const rd_kafka_topic_partition_list_t& list, rd_kafka_resp_err_t code,
                    std::string_view action) const {
    Require(code, action);
    Offsets offsets;
    for (const auto& entry : std::span(list.elems, list.cnt)) {
      Require(entry.err, action);
      if (entry.offset >= 0) offsets[entry.partition] = entry.offset;
    }
    return offsets;
  }

  ClientSettings settings_;
  std::shared_ptr<Connection> connection_;
  Client& client_;
};

}  // namespace

std::shared_ptr<Broker> Connect(const ClientSettings& settings) {
  return std::make_shared<LibraryBroker>(settings, std::make_shared<Connection>(settings));
}

std::shared_ptr<Broker> ConnectShared(const ClientSettings& settings) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, Options>, std::weak_ptr<Connection>> connections;
  const std::scoped_lock lock(mutex);
  std::erase_if(connections, [](const auto& entry) { return entry.second.expired(); });
  auto& known = connections[{settings.brokers, settings.options}];
  std::shared_ptr<Connection> connection = known.lock();
  if (!connection) known = connection = std::make_shared<Connection>(settings);
  return std::make_shared<LibraryBroker>(settings, std::move(connection));
}

}  // namespace lakepipe::kafka

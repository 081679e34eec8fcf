#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include "base/handle.h"
#include "kafka/producer.h"
#include "kafka/range_reader.h"
#include "kafka/truncation.h"
#include "support/support.h"

namespace lakepipe::kafka {
namespace {

TEST(EpochEnd, IsReadOnlyFromATruncation) {
  const auto end = ParseEpochEnd(
      "Partition log truncation detected at offset 200 (leader epoch 0): broker end offset is 100 (offset");
  EXPECT_EQ(end.value_or(EpochEnd()).wanted, 200);
  EXPECT_EQ(end.value_or(EpochEnd()).end, 100);
  EXPECT_FALSE(ParseEpochEnd("fetch failed due to requested offset not available on the broker"));
}

TEST(Settings, ThoseThatRunCodeOrAreUnknownAreRefused) {
  for (const char* key : {"kafka.plugin.library.paths", "no.such.setting"})
    EXPECT_NE(CodeOf([&] { Connect(MakeSettings("127.0.0.1:1", "g", {{key, "true"}})); }), "no error") << key;
}

TEST(Settings, OffsetsAreNeverCommittedByTheClient) {
  EXPECT_EQ(MakeSettings("127.0.0.1:1", "g", {{"enable.auto.commit", "true"}}).options,
            MakeSettings("127.0.0.1:1", "g", {}).options);
}

TEST(Settings, TheResetOnlySaysWhereANewFlowStarts) {
  const ClientSettings settings = MakeSettings("127.0.0.1:1", "g", {{"kafka.auto.offset.reset", "earliest"}});
  EXPECT_EQ(settings.start_without_offsets, "earliest");
  EXPECT_FALSE(settings.options.contains("auto.offset.reset"));
}

TEST(Settings, SizesThatJavaTakesAreTaken) {
  for (const Options& sizes :
       std::vector<Options>{{{"fetch.max.bytes", "1"}},
                            {{"fetch.max.bytes", "2147483647"}, {"fetch.min.bytes", "0"}},
                            {{"receive.message.max.bytes", "1000000"}},
                            {{"connections.max.idle.ms", "-1"}}})
    EXPECT_EQ(CodeOf([&] { Connect(MakeSettings("127.0.0.1:1", "g", sizes)); }), "no error")
        << sizes.begin()->first;
  EXPECT_EQ(CodeOf([&] { Connect(MakeSettings("127.0.0.1:1", "g", {{"fetch.max.bytes", "many"}})); }),
            "invalid_statement");
}

TEST(Settings, MsksRegionIsThatOfTheBrokersName) {
  const Options login = {{"security.protocol", "SASL_SSL"}, {"sasl.mechanism", "AWS_MSK_IAM"}};
  EXPECT_EQ(
      MakeSettings("b-1.kafka.ab12.c2.kafka.eu-west-3.amazonaws.com:9098", "", login).Text("aws.region"),
      "eu-west-3");
  EXPECT_EQ(MakeSettings("boot-1.c1.kafka-serverless.cn-north-1.amazonaws.com.cn:9098", "", login)
                .Text("aws.region"),
            "cn-north-1");
}

TEST(Settings, AJaasEntryIsFoundInWhatPeoplePaste) {
  const std::string entry =
      R"(org.apache.kafka.common.security.plain.PlainLoginModule required username='u' password='p';)";
  const auto password_in = [](const std::string& text) {
    return MakeSettings("b:1", "", {{"security.protocol", "SASL_SSL"}, {"sasl.jaas.config", text}})
        .Text("sasl.password");
  };
  for (const std::string& text :
       {"sasl.jaas.config=" + entry, "KafkaClient {\n  " + entry + "\n};", '"' + entry + '"'})
    EXPECT_EQ(password_in(text), "p") << text;
  EXPECT_THROW(password_in("KafkaServer {" + entry + "}; KafkaClient {" + entry + "};"), Error);
}

class BrokerTest : public testing::Test {
 protected:
  BrokerTest() {
    mock_.CreateTopic("t", 2);
    Producer producer(mock_.address(), 0);
    for (const char* value : {"a", "b", "c", "d"}) producer.Send("t", 0, value);
    producer.Send("t", 1, "x");
    producer.Flush();
  }

  MockCluster mock_;
  std::shared_ptr<Broker> broker_ = Connect(MakeSettings(mock_.address(), "g", {}));
  Deadline deadline_{Millis(30'000)};
};

TEST_F(BrokerTest, TellsATopicsEndsAndAGroupsOffsets) {
  const Topic topic = broker_->Describe("t", deadline_);
  EXPECT_EQ(broker_->Earliest(topic, deadline_), (Offsets{{0, 0}, {1, 0}}));
  EXPECT_EQ(broker_->Latest(topic, deadline_), (Offsets{{0, 4}, {1, 1}}));
  broker_->CommitGroupOffsets("t", {{0, 3}}, deadline_);
  EXPECT_EQ(broker_->GroupOffsets(topic, deadline_), (Offsets{{0, 3}}));
  EXPECT_EQ(CodeOf([&] { broker_->Describe("other", deadline_); }), "not_found");
}

TEST_F(BrokerTest, ARangeReaderKeepsOnlyWhatLiesInItsRanges) {
  RangeReader reader(broker_->NewConsumer({}), "t", {{0, 1, 3}, {1, 1, 1}});
  RecordBuffer buffer;
  while (!reader.finished() && !deadline_.passed()) reader.Read(buffer, 100, Millis(100));
  std::string values;
  for (const Record& record : buffer.records()) values += *record.value;
  EXPECT_EQ(values, "bc");
  EXPECT_EQ(reader.progress().at(0).next, 3);
}

TEST_F(BrokerTest, AnOffsetThatIsNotInTheLogIsALossOfThatPartition) {
  RangeReader reader(broker_->NewConsumer({}), "t", {{0, 50}});
  RecordBuffer buffer;
  const auto read = [&] {
    while (!deadline_.passed()) reader.Read(buffer, 100, Millis(100));
  };
  EXPECT_EQ(CodeOf(read), "data_loss");
}

TEST(Readers, AnOldBrokerIsLeftToLibrdkafka) {
  constexpr int16_t kFetchKey = 1;
  const Handle<rd_kafka_t, rd_kafka_destroy> owner(rd_kafka_new(RD_KAFKA_PRODUCER, nullptr, nullptr, 0));
  const Handle<rd_kafka_mock_cluster_t, rd_kafka_mock_cluster_destroy> mock(
      rd_kafka_mock_cluster_new(owner.get(), 1));
  rd_kafka_mock_set_apiversion(mock.get(), kFetchKey, 0, 11);
  rd_kafka_mock_topic_create(mock.get(), "t", 1, 1);
  const std::string address = rd_kafka_mock_cluster_bootstraps(mock.get());
  Producer producer(address, 0);
  for (const char* value : {"a", "b", "c"}) producer.Send("t", 0, value);
  producer.Flush();

  const auto broker = Connect(MakeSettings(address, "g", {}));
  RangeReader reader(broker->NewConsumer({}), "t", {{0, 1, 3}});
  EXPECT_EQ(broker->DescribeReader("t"), "lakepipe");
  RecordBuffer buffer;
  for (const Deadline deadline(Millis(30'000)); !reader.finished() && !deadline.passed();)
    reader.Read(buffer, 100, Millis(100));
  ASSERT_EQ(buffer.records().size(), 2);
  EXPECT_EQ(buffer.records()[0].value, "b");
  EXPECT_EQ(broker->DescribeReader("t"), "librdkafka (the broker does not speak the protocol of Kafka 2.8)");
}

}  // namespace
}  // namespace lakepipe::kafka

#include "planning/sources/topics.h"

#include "base/limits.h"
#include "formats/change_inference.h"
#include "formats/registry/schema_history.h"
#include "kafka/range_reader.h"
#include "query/sources/record_source.h"
#include "query/types.h"

namespace lakepipe::planning {
namespace {

constexpr size_t kSampleBytes = 32 * limits::kMiB;

TopicSample ReadNewest(const KafkaInput& input, kafka::Broker& broker) {
  std::vector<kafka::Range> ranges = ResolveRanges(KafkaInput{.topics = input.topics}, broker).at(0).ranges;
  TopicSample sample{static_cast<int32_t>(ranges.size())};
  const auto filled =
      std::ranges::count_if(ranges, [](const kafka::Range& range) { return range.end > range.begin; });
  for (kafka::Range& range : ranges) {
    sample.offsets += range.end - range.begin;
    // At least a few, since the last offsets may be transaction markers.
    range.begin =
        std::max(range.begin,
                 range.end - std::max<int64_t>(limits::kSampledRecords / std::max<int64_t>(filled, 1), 4));
  }
  kafka::RangeReader reader(broker.NewConsumer({}), input.topics[0], ranges);
  kafka::RecordBuffer& buffer = sample.newest;
  for (const Deadline deadline(limits::kKafkaTimeout); !reader.finished() && buffer.bytes() < kSampleBytes;
       reader.Read(buffer, 16, Millis(100))) {
    if (deadline.passed())
      throw Error(kKafkaUnavailable, "topic '{}' did not send its newest records in time", input.topics[0]);
  }
  return sample;
}

}  // namespace

TopicSample SampleTopic(const KafkaInput& input, kafka::Broker& broker) {
  TopicSample sample = ReadNewest(input, broker);
  std::vector<formats::Message> messages;
  for (const kafka::Record& record : sample.newest.records()) {
    if (record.value) messages.push_back(query::MessageOf(record));
  }
  sample.records = messages.size();
  try {
    sample.inference = formats::Infer(messages, input.registry.get(), input.topics[0] + "-value");
  } catch (const Error& error) {
    if (error.code() != kCorrupt) throw;
    throw Error(kInvalid, "{}", error.message());
  }
  return sample;
}

ValueSchema InferValueSchema(const KafkaInput& input, kafka::Broker& broker) {
  const auto found = SampleTopic(input, broker).inference;
  if (found && found->encoding == input.value_encoding)
    return {sql::ParseType(query::SqlType(found->columns).ToString()), found->schema_id};
  throw Error(kInvalid, "no {} schema was found for topic '{}'{}",
              formats::kEncodingNames.Of(input.value_encoding), input.topics[0],
              found ? fmt::format(", whose format is {}", formats::kEncodingNames.Of(found->encoding)) : "")
      .Hint("It needs messages, or the subject {}-value in the registry", input.topics[0]);
}

void DecodeValueAs(KafkaInput& input, const ValueSchema& schema) {
  const bool is_guessed = input.value_encoding == formats::MessageFormat::kJson && schema.id == 0;
  formats::MessageFormat format{.encoding = input.value_encoding,
                                .columns = query::DecodedType(Type::Struct({"value"}, {schema.type}),
                                                              is_guessed ? formats::Fidelity::kLossless
                                                                         : formats::Fidelity::kUnrounded),
                                .as_struct = true,
                                .follows_schema = true,
                                .registry = input.registry};
  if (input.registry)
    format.history =
        std::make_shared<formats::SchemaHistory>(input.registry, input.topics[0] + "-value", schema.id);
  input.table.format = std::make_shared<const formats::MessageFormat>(std::move(format));
  input.table.columns[query::RecordSource::kValueColumn] = {"value", schema.type,
                                                            query::RecordSource::kFirstDecodedColumn};
}

Type InferKeyType(const KafkaInput& input, kafka::Broker& broker) {
  const TopicSample sample = ReadNewest(input, broker);
  std::vector<formats::Message> messages;
  for (const kafka::Record& record : sample.newest.records()) messages.push_back(query::MessageOf(record));
  const auto found = formats::InferKey(messages, input.registry.get(), input.topics[0] + "-key", false);
  const std::string_view wanted = formats::kEncodingNames.Of(input.key_encoding);
  if (found && formats::kKeyFormatNames.Of(found->encoding) == wanted)
    return sql::ParseType(query::SqlType(found->fields).ToString());
  throw Error(kInvalid, "topic '{}' has no keys with fields in {}", input.topics[0], wanted)
      .Hint("Read the key as 'raw', and cast it");
}

void DecodeKeyAs(KafkaInput& input, const Type& type) {
  formats::MessageFormat format =
      input.table.format ? *input.table.format : formats::MessageFormat{.as_struct = true};
  formats::KeyFormat key{
      formats::kKeyFormatNames.Find(formats::kEncodingNames.Of(input.key_encoding)).value(), input.registry};
  if (input.registry)
    key.history = std::make_shared<formats::SchemaHistory>(input.registry, input.topics[0] + "-key", 0);
  format.key = std::make_shared<const formats::KeyFormat>(std::move(key));
  format.key_type = query::DecodedType(type, input.key_encoding == formats::MessageFormat::kJson
                                                 ? formats::Fidelity::kLossless
                                                 : formats::Fidelity::kUnrounded);
  input.table.format = std::make_shared<const formats::MessageFormat>(std::move(format));
  input.table.columns[query::RecordSource::kKeyColumn].type = type;
}

}  // namespace lakepipe::planning

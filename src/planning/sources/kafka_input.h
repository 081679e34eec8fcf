#pragma once

#include "planning/core/environment.h"
#include "query/sources/sources.h"

// The ways to name Kafka records in a query: read_kafka, an external table, a table stream and a source.
namespace lakepipe::planning {

struct KafkaInput {
  std::string name;  // As DESC PIPE shows it.
  std::string brokers;
  Strings topics;
  std::string topic_pattern;
  std::string group;
  kafka::Options options;
  int64_t max_bad_records = 0;

  // '', 'earliest', 'latest', or offsets as JSON. The times win.
  std::string start;
  std::string end;
  std::optional<int64_t> start_ms;
  std::optional<int64_t> end_ms;

  std::optional<store::Stream> stream;
  std::optional<store::Connector> source;
  formats::MessageFormat::Encoding value_encoding = formats::MessageFormat::kRaw;  // read_kafka's.
  formats::MessageFormat::Encoding key_encoding = formats::MessageFormat::kRaw;
  std::shared_ptr<formats::SchemaRegistry> registry;
  query::ResolvedTable table;  // Its columns, without a source.

  kafka::ClientSettings settings() const { return kafka::MakeSettings(brokers, group, options); }
};

// Nothing if `reference` is something else.
std::optional<KafkaInput> FindKafkaInput(const Environment& environment, const query::Settings& settings,
                                         const sql::TableRef& reference);
KafkaInput ParseReadKafka(const Environment& environment, const query::Settings& settings,
                          const sql::Expr& call);
// Which of read_kafka's columns an external table's column of that name stands for.
std::optional<int> KafkaColumnOf(const std::string& name);
KafkaInput ExternalInput(const Environment& environment, const store::ExternalTable& table);
KafkaInput StreamInput(const Environment& environment, const store::Stream& stream);

// The offsets that a one-off read covers, as of now.
std::vector<query::TopicRanges> ResolveRanges(const KafkaInput& input, kafka::Broker& broker);
// Throws unless `text` is '', 'earliest', 'latest' or offsets as JSON. Gives the offsets, if it has any.
kafka::Offsets ParseBound(const std::string& text);

}  // namespace lakepipe::planning

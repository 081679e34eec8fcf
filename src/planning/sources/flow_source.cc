#include "planning/sources/flow_source.h"

#include "planning/sources/sources.h"
#include "planning/tables/views.h"

namespace lakepipe::planning {

store::Connector SourceTableOf(const Environment& environment, const store::Flow& flow) {
  if (auto source = environment.FindConnector(flow.source.connector)) return *std::move(source);
  throw Error(kNotFound, "source {} was dropped", flow.source.connector.ToString());
}

FlowTopic TopicOf(const Environment& environment, const store::Flow& flow) {
  const store::FlowSource& source = flow.source;
  if (!source.is_connector())
    return {source.topic, kafka::MakeSettings(source.brokers, source.group, source.kafka_options)};
  KafkaInput input = SourceInput(environment, SourceTableOf(environment, flow));
  if (input.group.empty()) input.group = "lakepipe." + flow.id;
  return {input.topics[0], input.settings(), HasEnd(*input.source)};
}

std::shared_ptr<kafka::Broker> BrokerOf(const Environment& environment, const store::Flow& flow) {
  return environment.kafka_clients.BrokerOf(flow.id, TopicOf(environment, flow).settings);
}

sql::QueryPointer QueryOf(const Environment& environment, const store::Flow& flow,
                          std::vector<ObjectName>* views) {
  const sql::Statement statement = sql::ParseStatement(flow.query.text);
  if (const auto* merge = std::get_if<sql::ChangeRows>(&statement))
    return ExpandViews(environment, flow.query.settings,
                       std::make_shared<const sql::Query>(sql::SelectAllFrom(*merge->source)), views);
  const auto* insert = std::get_if<sql::Insert>(&statement);
  return ExpandViews(environment, flow.query.settings,
                     insert != nullptr ? insert->query : std::get<sql::QueryPointer>(statement), views);
}

}  // namespace lakepipe::planning

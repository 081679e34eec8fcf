#include "planning/core/connector_options.h"

namespace lakepipe::planning {

ConnectorOptions::ConnectorOptions(const sql::Options& written) {
  static const std::map<std::string, std::string> kFlinkValues = {
      {"upsert-kafka", "kafka"},
      {"debezium-json", "debezium_json"},
      {"debezium-avro-confluent", "debezium_avro"},
      {"avro-confluent", "avro"}};
  // The messages say this themselves.
  static const Strings kNeedless = {"debezium-json.schema-include", "value.debezium-json.schema-include",
                                    "value.fields-include"};
  sql::Options ours;
  for (sql::Option option : written) {
    option.key = Lower(option.key);
    if (option.key == "value.format") option.key = "format";
    const auto value = kFlinkValues.find(Lower(Trim(option.value)));
    if (value != kFlinkValues.end() && (option.key == "connector" || option.key.ends_with("format")))
      option.value = value->second;
    if (!std::ranges::contains(kNeedless, option.key)) ours.push_back(std::move(option));
  }
  CheckOptions(ours);
  for (const sql::Option& option : ours) {
    values_[option.key] = option.value;
    spans_[option.key] = option.span;
  }
}

}  // namespace lakepipe::planning

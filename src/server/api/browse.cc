#include "server/api/browse.h"

#include <nlohmann/json.hpp>
#include <ranges>

#include "base/limits.h"
#include "iceberg/read/scan.h"
#include "planning/sources/sources.h"
#include "sql/parser/token_stream.h"

namespace lakepipe::server {
namespace {

Json Encoded(kafka::Bytes bytes) { return bytes ? Json(Base64(*bytes)) : Json(); }

Json RecordJson(const kafka::Record& record) {
  Json headers = Json::object();
  for (const kafka::Header& header : record.headers)
    headers[std::string(header.name)] = Encoded(header.value);
  return {{"partition", record.partition},
          {"offset", record.offset},
          {"timestamp", record.timestamp_ms < 0 ? Json() : Json(record.timestamp_ms * 1000)},
          {"key", Encoded(record.key)},
          {"value", Encoded(record.value)},
          {"headers", std::move(headers)}};
}

}  // namespace

Strings ListTopics(statements::Invocation& call, const store::Options& options) {
  statements::RequireAdmin(call, "list topics");
  Strings topics =
      kafka::Connect(planning::BrokerSettings(call.environment, planning::ConnectorOptions(options)))
          ->ListTopics(Deadline(limits::kKafkaTimeout));
  std::erase_if(topics, [](const std::string& topic) { return topic.starts_with("__"); });
  std::ranges::sort(topics);
  return topics;
}

Json PeekTopic(statements::Invocation& call, const std::string& topic, store::Options options) {
  constexpr size_t kShownRecords = 20;
  constexpr size_t kShownBytes = 4 * limits::kMiB;
  statements::RequireAdmin(call, "look into a topic");
  options["topic"] = topic;
  store::Connector source{{}, true, options};
  planning::TopicSample sample =
      planning::InferSource(call.environment, source, planning::ConnectorOptions(options));
  Json json = {{"partitions", sample.partitions},
               {"offsets", sample.offsets},
               {"sampled_records", sample.records},
               {"columns", Json::array()},
               {"records", Json::array()}};
  for (const char* key : {"format", "framing"}) {
    if (source.options.contains(key)) json[key] = source.options[key];
  }
  json["is_guessed"] = source.options.contains(planning::kGuessedOption);
  if (source.options.contains(planning::kSchemaIdOption))
    json["schema_id"] = source.options[planning::kSchemaIdOption];
  for (const sql::ColumnDefinition& column : source.columns)
    json["columns"].push_back({{"name", column.written_name}, {"type", column.type.ToString()}});
  auto& records = sample.newest.records();
  std::ranges::sort(records, std::greater(), [](const kafka::Record& record) {
    return std::pair(record.timestamp_ms, record.offset);
  });
  size_t bytes = 0;
  for (const kafka::Record& record : records | std::views::take(kShownRecords)) {
    bytes += record.key.value_or("").size() + record.value.value_or("").size();
    if (bytes <= kShownBytes) json["records"].push_back(RecordJson(record));
  }
  return json;
}

Json ListFiles(statements::Invocation& call, const std::string& table) {
  sql::TokenStream tokens(table);
  const sql::Name name = tokens.ExpectQualifiedName();
  tokens.ExpectEnd();
  const auto files = iceberg::PlanScan(
      planning::RequireTable(call.environment, planning::Qualify(call.session.settings, name), {}));
  Json list = Json::array();
  for (const iceberg::ScanFile& file : files | std::views::reverse) {
    list.push_back({{"id", file.path},
                    {"records", file.records},
                    {"bytes", file.bytes},
                    {"delete_files", file.deletes.size()}});
  }
  return list;
}

}  // namespace lakepipe::server

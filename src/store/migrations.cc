#include "store/migrations.h"

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/numbers.h"
#include "base/secrets/sealing.h"
#include "base/text.h"
#include "sql/lexer.h"

namespace lakepipe::store {
namespace {

// All of this is written against the two formats, and not against the code that reads options today, so that
// it means the same in every later release.

// A member that `old` lacks stays out, and so takes its default.
Json Pick(const Json& old, std::initializer_list<const char*> names) {
  Json picked = Json::object();
  for (const char* name : names) {
    if (old.contains(name)) picked[name] = old[name];
  }
  return picked;
}

Json SharedParts(const Json& old) {
  Json flow = Pick(old, {"name", "id", "creator", "comment", "created_ms", "modified_ms", "is_stopping"});
  const Json settings = Pick(old, {"schema", "time_zone", "tolerant_casts"});
  flow["query"] = {{"text", old.at("query")}, {"settings", settings}, {"tables_read", old.at("tables_read")}};
  flow["target"] = Pick(old, {"sink", "columns", "column_ids", "output_names", "by_name"});
  flow["target"]["table"] = old.at("target");
  flow["written"] = Pick(old, {"options", "lists_columns", "job_id"});
  flow["written"]["session"] = settings;
  flow["outcome"] = Pick(old, {"failure", "failure_code"});
  return flow;
}

// Hints could be numbers as well as strings.
std::string TextAt(const Json& object, const char* key, const char* otherwise) {
  if (!object.contains(key)) return otherwise;
  return object[key].is_string() ? object[key].get<std::string>() : object[key].dump();
}

int64_t IntegerAt(const Json& object, const char* key, const char* otherwise) {
  return ParseInteger(TextAt(object, key, otherwise)).value();
}

int64_t MillisAt(const Json& options, const char* key, const char* otherwise) {
  return static_cast<int64_t>(ParseDecimal(TextAt(options, key, otherwise), 12, 3).value());
}

Json HintsIn(const Json& options) {
  const std::string text = TextAt(options, "copy_job_hint", "");
  return Trim(text).empty() ? Json::object() : Json::parse(text);
}

Json FromPipe(const Json& old) {
  const Json& options = old.at("options");
  const Json hints = HintsIn(options);
  Json flow = SharedParts(old);
  flow["spelling"] = "pipe";
  flow["position_key"] = old.at("position_key");
  flow["source"] = Pick(old, {"brokers", "topic", "group", "kafka_options", "value_type", "value_schema_id"});
  flow["source"]["name"] = old.at("input_name");

  const bool splits = Lower(TextAt(hints, "cz.sql.split.kafka.strategy", "")) == "size";
  flow["policy"] = {
      {"interval_micros", MillisAt(options, "batch_interval_in_seconds", "60") * 1000},
      {"initial_delay_ms", MillisAt(options, "initial_delay_in_seconds", "0")},
      {"batch_records", IntegerAt(options, "batch_size_per_kafka_partition", "500000")},
      {"task_offsets", splits ? IntegerAt(hints, "cz.mapper.kafka.message.size", "1000000") : 0},
      {"max_bad_records", old.at("max_bad_records")},
      {"max_error_batches", IntegerAt(options, "max_skip_batch_count_on_error", "30")},
      {"virtual_cluster", Lower(Trim(TextAt(options, "virtual_cluster", "default")))}};

  Json& settings = flow["query"]["settings"];
  for (const char* key : {"cz.sql.timezone", "spark.sql.session.timezone"}) {
    if (hints.contains(key)) settings["time_zone"] = TextAt(hints, key, "");
  }
  if (hints.contains("cz.sql.cast.mode"))
    settings["tolerant_casts"] = Lower(TextAt(hints, "cz.sql.cast.mode", "")) == "tolerant";

  flow["desired"] = old.at("status") == "paused" ? "stopped" : "running";
  flow["outcome"]["kind"] = old.at("status") == "failed" ? "failed" : "none";
  return flow;
}

// A pipeline has no ORDER BY or GROUP BY before its SELECT, so these words there are the INSERT's.
bool InsertsByName(const std::string& text) {
  const std::vector<sql::Token> tokens = sql::Tokenize(text);
  const auto select =
      std::ranges::find_if(tokens, [](const sql::Token& token) { return token.Is("select"); });
  const auto is_by_name = [](const sql::Token& first, const sql::Token& second) {
    return first.Is("by") && second.Is("name");
  };
  return std::adjacent_find(tokens.begin(), select, is_by_name) != select;
}

Json FromPipeline(const Json& old) {
  Json flow = SharedParts(old);
  flow["spelling"] = "pipeline";
  const std::string inherited_key = old.value("position_key", "");
  flow["position_key"] =
      inherited_key.empty() ? "pipeline:" + old.at("id").get<std::string>() : inherited_key;
  flow["source"] = {{"connector", old.at("source")}, {"end_offsets", old.at("end_offsets")}};
  flow["target"]["by_name"] = InsertsByName(old.at("query"));
  flow["policy"] = {{"interval_micros", old.at("checkpoint_interval_micros")},
                    {"max_bad_records", INT64_MAX},
                    {"workers", old.at("parallelism")},
                    {"virtual_cluster", old.at("cluster")}};
  const Json& stop_mode = old.at("stop_mode");
  flow["desired"] = stop_mode == "none"        ? "running"
                    : stop_mode == "immediate" ? "stopped_at_once"
                                               : "stopped";
  flow["outcome"]["kind"] = old.at("end");
  return flow;
}

}  // namespace

StoredDefinition UpgradeDefinition(StoredDefinition old) try {
  const Json json = Json::parse(old.Text());
  old.id = json.value("id", "");
  if (old.kind != "pipe" && old.kind != "pipeline") return old;
  const std::string text = (old.kind == "pipe" ? FromPipe(json) : FromPipeline(json)).dump();
  old.body = old.body.starts_with(kSealedPrefix) ? Seal(text, old.Label()) : text;
  return old;
} catch (const Json::exception& error) {
  // The library's own message would quote the text, which may hold a secret.
  throw Error(kCorrupt, "the stored definition of {} cannot be read (JSON error {})", old.Label(), error.id)
      .Hint("Nothing has been changed. Drop it with the release that wrote it");
}

}  // namespace lakepipe::store

// spark.conf: the keys that clients ask for by themselves, and whatever a user has set.

#include "planning/core/options.h"
#include "server/spark/plans.h"
#include "sql/script.h"
#include "statements/admin/sessions.h"

namespace lakepipe::server::connect {
namespace {

using Options = std::map<std::string, std::string>;

constexpr const char* kTimeZone = "spark.sql.session.timeZone";

// Clients act on these, so a user cannot change them.
const Options kFixed = {{"spark.connect.session.planCompression.threshold", "-1"},
                        {"spark.connect.session.planCompression.defaultAlgorithm", "NONE"},
                        {"spark.sql.ansi.enabled", "true"},
                        {"spark.sql.execution.arrow.useLargeVarTypes", "false"},
                        {"spark.sql.timestampType", "TIMESTAMP_LTZ"},
                        {"spark.sql.session.localRelationCacheThreshold", "2147483647"}};

const Options kDefaults = {{"spark.sql.repl.eagerEval.enabled", "false"},
                           {"spark.sql.repl.eagerEval.maxNumRows", "20"},
                           {"spark.sql.repl.eagerEval.truncate", "20"},
                           {"spark.sql.connect.serverStacktrace.enabled", "false"},
                           {"spark.sql.pyspark.jvmStacktrace.enabled", "false"},
                           {"spark.sql.session.localRelationChunkSizeRows", "10000"},
                           {"spark.sql.session.localRelationChunkSizeBytes", "16777216"},
                           {"spark.sql.session.localRelationBatchOfChunksSizeBytes", "1073741824"},
                           {"spark.sql.execution.pandas.convertToArrowArraySafely", "true"},
                           {"spark.sql.execution.pandas.inferPandasDictAsMap", "false"},
                           {"spark.sql.pyspark.inferNestedDictAsStruct.enabled", "false"},
                           {"spark.sql.pyspark.legacy.inferArrayTypeFromFirstElement.enabled", "false"},
                           {"spark.sql.pyspark.legacy.inferMapTypeFromFirstPair.enabled", "false"}};

void Set(store::Session& session, const std::string& key, const std::string& value) {
  planning::ApplySetting(session.settings, Lower(key), value);
  // spark.remote is the URL, with any token in it.
  if (key != "spark.remote" && sql::ShownValue(key, value) == value) session.spark_options[key] = value;
}

}  // namespace

void Configure(statements::Service& service, const statements::Request& caller,
               const wire::ConfigRequest& request, wire::ConfigResponse& response) {
  store::Session session = service.sessions().Get(caller.user, caller.session_id);
  Options all = kFixed;
  all[kTimeZone] = session.settings.time_zone;
  all.insert(session.spark_options.begin(), session.spark_options.end());
  all.insert(kDefaults.begin(), kDefaults.end());
  const auto answer = [&](const std::string& key) -> wire::Pair& {
    wire::Pair& pair = *response.add_pairs();
    pair.set_key(key);
    if (all.contains(key)) pair.set_value(all[key]);
    return pair;
  };

  const wire::ConfigRequest::Operation& operation = request.operation();
  for (const std::string& key : operation.get().values()) {
    if (!answer(key).has_value()) throw Error(kNotFound, "the setting {} is not set", Excerpt(key));
  }
  for (const wire::Pair& fallback : operation.get_with_default().pairs()) {
    if (wire::Pair& pair = answer(fallback.key()); !pair.has_value()) pair = fallback;
  }
  for (const std::string& key : operation.get_option().values()) answer(key);
  for (const std::string& key : operation.is_modifiable().values())
    answer(key).set_value(kFixed.contains(key) ? "false" : "true");
  for (const auto& [key, value] : all) {
    if (operation.has_get_all() && key.starts_with(operation.get_all().value())) answer(key);
  }

  const store::Session before = session;
  for (const wire::Pair& pair : operation.set().pairs()) Set(session, pair.key(), pair.value());
  for (const std::string& key : operation.unset().values()) {
    if (key == kTimeZone) session.settings.time_zone = query::Settings().time_zone;
    session.spark_options.erase(key);
  }
  if (session.spark_options != before.spark_options ||
      session.settings.time_zone != before.settings.time_zone)
    service.sessions().Put(caller.user, caller.session_id, session);
}

}  // namespace lakepipe::server::connect

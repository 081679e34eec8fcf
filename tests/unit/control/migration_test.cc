#include <nlohmann/json.hpp>

#include "base/json.h"
#include "store/definitions.h"
#include "store/migrations.h"
#include "store/state.h"
#include "support/support.h"

namespace lakepipe::store {
namespace {

// As release 0.1.0 wrote them, without the members that do not matter here.
constexpr const char* kOldPipe =
    R"({"name": {"schema": "s", "name": "p"}, "id": "one", "created_ms": 7, "options": {},
    "target": {"name": {"schema": "s", "name": "t"}, "uuid": "u"}, "columns": ["a"], "column_ids": [1], "query": "SELECT 1",
    "schema": "s", "time_zone": "Europe/Oslo", "tolerant_casts": true, "tables_read": [], "input_name": "kafka:events",
    "brokers": "b:1", "topic": "events", "group": "g", "kafka_options": {}, "max_bad_records": 3, "position_key": "kafka:events:g",
    "status": "running", "failure": "", "failure_code": ""})";
constexpr const char* kOldPipeline =
    R"({"name": {"schema": "s", "name": "p"}, "id": "pl_two", "job_id": "job_2",
    "query": "INSERT INTO sink SELECT * FROM src", "schema": "s", "time_zone": "UTC", "tolerant_casts": false, "parallelism": 4,
    "checkpoint_interval_micros": 1500, "cluster": "night", "source": {"schema": "s", "name": "src"},
    "sink": {"schema": "s", "name": "sink"}, "target": {"name": {"schema": "s", "name": "t"}, "uuid": "u"}, "columns": ["a"],
    "column_ids": [1], "output_names": [], "tables_read": [], "end_offsets": [[0, 9]], "stop_mode": "none", "is_stopping": false,
    "end": "none", "failure": ""})";

class MigrationTest : public testing::Test {
 protected:
  MigrationTest() {
    old_.Migrate("state", {"CREATE TABLE definitions (kind TEXT, schema_name TEXT, name TEXT, body TEXT, "
                           "PRIMARY KEY (kind, schema_name, name))",
                           "SELECT 1"});
  }

  void PutOld(const std::string& kind, const std::string& body) {
    old_.Execute("INSERT INTO definitions VALUES (?, 's', 'p', ?)", {kind, body});
  }

  static Flow Upgraded(const std::string& kind, const char* changes) {
    Json old = Json::parse(kind == "pipe" ? kOldPipe : kOldPipeline);
    old.merge_patch(Json::parse(changes));
    StateDatabase state(":memory:");
    state.Execute("INSERT INTO definitions VALUES (?, ?, ?, ?, ?)",
                  UpgradeDefinition({kind, "s", "p", old.dump()}).ToRow());
    return Definitions(state).List<Flow>().at(0);
  }

  TemporaryDirectory directory_;
  std::string path_ = directory_.path + "/state.db";
  Database old_{path_};
};

TEST_F(MigrationTest, APipeAndAPipelineOfOneNameBothSurvive) {
  PutOld("pipe", kOldPipe);
  PutOld("pipeline", kOldPipeline);
  StateDatabase state(path_);
  Definitions definitions(state);

  const Flow pipe = definitions.FindById<Flow>("one").value();
  EXPECT_EQ(pipe.Label(), "pipe s.p");
  EXPECT_EQ(std::tie(pipe.source.brokers, pipe.source.topic, pipe.source.group, pipe.position_key),
            std::tuple("b:1", "events", "g", "kafka:events:g"));
  const CommitPolicy& policy = pipe.policy;
  EXPECT_EQ(std::tie(policy.interval_micros, policy.batch_records, policy.max_bad_records,
                     policy.max_error_batches, policy.workers),
            std::tuple(60'000'000, 500'000, 3, 30, 0));

  const Flow pipeline = definitions.FindFlow(sql::FlowSpelling::kPipeline, {"s", "p"}).value();
  EXPECT_EQ(pipeline.position_key, "pipeline:pl_two");
  EXPECT_EQ(pipeline.source.end_offsets, (kafka::Offsets{{0, 9}}));
  EXPECT_EQ(std::tie(pipeline.policy.interval_micros, pipeline.policy.workers,
                     pipeline.policy.virtual_cluster, pipeline.policy.max_bad_records),
            std::tuple(1500, 4, "night", INT64_MAX));
  EXPECT_FALSE(definitions.FindById<Connector>("one") || definitions.FindById<Flow>("on") ||
               definitions.FindById<Flow>("%"));
}

TEST_F(MigrationTest, APipesOptionsBecomeItsPolicyAndSettings) {
  const Flow pipe =
      Upgraded("pipe", R"({"options": {"batch_interval_in_seconds": " 0.25", "initial_delay_in_seconds": "2",
      "batch_size_per_kafka_partition": "9", "max_skip_batch_count_on_error": "0", "virtual_cluster": " Night ", "copy_job_hint":
      "{\"cz.sql.split.kafka.strategy\": \"SIZE\", \"cz.mapper.kafka.message.size\": 50, \"cz.sql.timezone\": \"+02:00\", \"cz.sql.cast.mode\": \"Strict\"}"}})");
  const CommitPolicy& policy = pipe.policy;
  EXPECT_EQ(std::tie(policy.interval_micros, policy.initial_delay_ms, policy.batch_records,
                     policy.max_error_batches, policy.task_offsets, policy.virtual_cluster),
            std::tuple(250'000, 2000, 9, 0, 50, "night"));
  EXPECT_EQ(std::tie(pipe.query.settings.time_zone, pipe.query.settings.tolerant_casts),
            std::tuple("+02:00", false));
  EXPECT_EQ(std::tie(pipe.written.session.time_zone, pipe.written.session.tolerant_casts),
            std::tuple("Europe/Oslo", true));
}

TEST_F(MigrationTest, BothStatusModelsBecomeOne) {
  using enum DesiredState;
  using enum Outcome::Kind;
  const std::tuple<const char*, const char*, DesiredState, Outcome::Kind> cases[] = {
      {"pipe", "{}", kRunning, kNone},
      {"pipe", R"({"status": "paused"})", kStopped, kNone},
      {"pipe", R"({"status": "failed"})", kRunning, kFailed},
      {"pipeline", "{}", kRunning, kNone},
      {"pipeline", R"({"stop_mode": "checkpoint"})", kStopped, kNone},
      {"pipeline", R"({"stop_mode": "immediate", "end": "failed"})", kStoppedAtOnce, kFailed},
      {"pipeline", R"({"end": "finished"})", kRunning, kFinished},
  };
  for (const auto& [kind, changes, desired, outcome] : cases) {
    const Flow flow = Upgraded(kind, changes);
    EXPECT_EQ(std::tie(flow.desired, flow.outcome.kind), std::tie(desired, outcome)) << kind << changes;
  }
}

TEST_F(MigrationTest, ADamagedDefinitionLeavesEverythingAsItWas) {
  PutOld("pipe", kOldPipe);
  PutOld("pipeline", R"({"id": "pl_two"})");
  EXPECT_EQ(CodeOf([&] { const StateDatabase state(path_); }), "corrupt");
  EXPECT_EQ(old_.Query("SELECT * FROM definitions WHERE kind = 'pipe'").at(0),
            (Row{"pipe", "s", "p", kOldPipe}));
}

TEST_F(MigrationTest, ReadingForABackupChangesNothing) {
  PutOld("pipe", kOldPipe);
  old_.Transaction([&] { EXPECT_EQ(ReadDefinitions(old_).at(0).id, "one"); });
  EXPECT_EQ(old_.Query("SELECT * FROM definitions").at(0), (Row{"pipe", "s", "p", kOldPipe}));
}

}  // namespace
}  // namespace lakepipe::store

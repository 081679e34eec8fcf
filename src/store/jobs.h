#pragma once

#include "base/error.h"
#include "db/database.h"
#include "query/source.h"

namespace lakepipe::store {

// One statement, or one batch of a flow.
struct Job {
  std::string type;
  std::string text;  // With secrets masked.
  std::string creator;
  std::string virtual_cluster;
  std::string tag;
  int64_t start_micros = 0;

  int64_t input_bytes = 0;
  int64_t output_bytes = 0;
  int64_t rows_produced = 0;
  int64_t rows_inserted = 0;
  int64_t records_read = 0;
  int64_t records_rejected = 0;
  std::string offsets;
  int64_t snapshot_id = 0;
};

// What has run lately. It is only a record: failing to write it is logged, and stops nothing. Thread-safe.
class JobHistory {
 public:
  // `node` tells this process's jobs from those of others that share the database.
  explicit JobHistory(const std::string& location, std::string node = "");

  // Lists `job` as running, calls `work`, which fills in its figures, and records how that ended.
  void Track(Job job, const std::function<void(Job&)>& work);
  void RecordFailure(Job job, const Error& error);

  // Ends the jobs that gone nodes left running, and those whose end could not be written in an outage.
  void Tidy(const std::vector<std::string>& live_nodes);

  static const std::vector<query::Column>& Columns();
  // Up to `limit` jobs older than the one numbered `before`, newest first. Moves `before` past them.
  std::vector<Row> Page(int64_t& before, int64_t limit);
  // The number, time and error of the newest failed jobs with that tag.
  std::vector<Row> Failures(const std::string& tag, int64_t since_micros, int64_t limit);

 private:
  int64_t Begin(const Job& job) noexcept;
  void End(int64_t number, const Job& job, const std::optional<Error>& error) noexcept;

  Database database_;
  std::string node_;
  std::mutex mutex_;
  std::vector<Row> unwritten_ends_;
};

}  // namespace lakepipe::store

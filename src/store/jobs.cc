#include "store/jobs.h"

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"

namespace lakepipe::store {
namespace {

using query::Type;

constexpr int64_t kPruneEvery = 256;

int64_t OldestKeptMicros() { return NowMicros() - std::chrono::microseconds(limits::kJobRetention).count(); }

}  // namespace

JobHistory::JobHistory(const std::string& path)
    : database_(path, Database::Durability::kSurvivesCrashOfProcess) {
  database_.Migrate({R"(
      CREATE TABLE jobs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, status TEXT NOT NULL, type TEXT, text TEXT, creator TEXT,
        cluster TEXT, tag TEXT, start_micros INTEGER, end_micros INTEGER, error TEXT, input_bytes INTEGER,
        output_bytes INTEGER, rows_produced INTEGER, rows_inserted INTEGER, records_read INTEGER,
        records_rejected INTEGER, offsets TEXT, snapshot_id INTEGER);
      CREATE INDEX running_jobs ON jobs (number) WHERE status = 'RUNNING';)"});
  database_.Execute(
      "UPDATE jobs SET status = 'CANCELLED', error = 'the server ended before the outcome was recorded' "
      "WHERE status = 'RUNNING'");
}

int64_t JobHistory::Begin(const Job& job) noexcept try {
  const auto rows = database_.Query(
      "INSERT INTO jobs (status, type, text, creator, cluster, tag, start_micros) VALUES ('RUNNING', ?, ?, "
      "?, ?, ?, ?) RETURNING number",
      {job.type, std::string(FirstCodePoints(job.text, limits::kJobTextCharacters)), job.creator, job.cluster,
       job.tag, job.start_micros});
  const int64_t number = std::get<int64_t>(rows.at(0).at(0));
  if (number % kPruneEvery == 0) {
    database_.Execute(
        "DELETE FROM jobs WHERE number IN (SELECT number FROM jobs ORDER BY number LIMIT ?) AND (number <= ? "
        "OR start_micros < ?)",
        {4 * kPruneEvery, number - limits::kJobsKept, OldestKeptMicros()});
  }
  return number;
} catch (...) {
  LogWarning("cannot write the job history: " + CurrentError().message());
  return 0;
}

void JobHistory::End(int64_t number, const Job& job, const std::optional<Error>& error) noexcept try {
  const std::string status = !error ? "SUCCEED" : error->code() == kCancelled ? "CANCELLED" : "FAILED";
  database_.Execute(
      "UPDATE jobs SET status = ?, end_micros = ?, error = ?, input_bytes = ?, output_bytes = ?, "
      "rows_produced = ?, "
      "rows_inserted = ?, records_read = ?, records_rejected = ?, offsets = nullif(?, ''), snapshot_id = "
      "nullif(?, 0) WHERE number = ?",
      {status, NowMicros(), error ? Cell(error->Describe()) : Cell(), job.input_bytes, job.output_bytes,
       job.rows_produced, job.rows_inserted, job.records_read, job.records_rejected, job.offsets,
       job.snapshot_id, number});
} catch (...) {
  LogWarning("cannot write the job history: " + CurrentError().message());
}

void JobHistory::Track(Job job, const std::function<void(Job&)>& work) {
  if (job.start_micros == 0) job.start_micros = NowMicros();
  const int64_t number = Begin(job);
  try {
    work(job);
  } catch (...) {
    End(number, job, CurrentError());
    throw;
  }
  End(number, job, std::nullopt);
}

void JobHistory::RecordFailure(Job job, const Error& error) {
  job.start_micros = NowMicros();
  End(Begin(job), job, error);
}

const std::vector<query::Column>& JobHistory::Columns() {
  static const std::vector<query::Column> kColumns = {
      {"job_id", Type::kString},         {"status", Type::kString},
      {"job_type", Type::kString},       {"job_text", Type::kString},
      {"job_creator", Type::kString},    {"error_message", Type::kString},
      {"start_time", Type::kTimestamp},  {"end_time", Type::kTimestamp},
      {"execution_time", Type::kDouble}, {"input_bytes", Type::kBigInt},
      {"output_bytes", Type::kBigInt},   {"rows_produced", Type::kBigInt},
      {"rows_inserted", Type::kBigInt},  {"virtual_cluster", Type::kString},
      {"query_tag", Type::kString},      {"pt_date", Type::kString},
      {"records_read", Type::kBigInt},   {"records_rejected", Type::kBigInt},
      {"offsets", Type::kString},        {"snapshot_id", Type::kBigInt}};
  return kColumns;
}

std::vector<Row> JobHistory::Page(int64_t& before, int64_t limit) {
  std::vector<Row> rows = database_.Query(
      "SELECT format('%s%010d', strftime('%Y%m%d%H%M%S', start_micros / 1000000, 'unixepoch'), number), "
      "status, type, text, "
      "creator, error, start_micros, end_micros, (end_micros - start_micros) / 1e6, input_bytes, "
      "output_bytes, rows_produced, "
      "rows_inserted, cluster, tag, date(start_micros / 1000000, 'unixepoch'), records_read, "
      "records_rejected, offsets, "
      "snapshot_id, number FROM jobs WHERE number < ? AND start_micros >= ? ORDER BY number DESC LIMIT ?",
      {before, OldestKeptMicros(), limit});
  if (!rows.empty()) before = std::get<int64_t>(rows.back().back());
  for (Row& row : rows) row.pop_back();
  return rows;
}

std::vector<Row> JobHistory::Failures(const std::string& tag, int64_t since_micros, int64_t limit) {
  return database_.Query(
      "SELECT number, end_micros, error FROM jobs WHERE status = 'FAILED' AND tag = ? AND start_micros >= ? "
      "AND type <> 'SQL' ORDER BY number DESC LIMIT ?",
      {tag, since_micros, limit});
}

}  // namespace lakepipe::store

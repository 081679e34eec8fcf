#include "store/jobs.h"

#include <fmt/chrono.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"

namespace lakepipe::store {
namespace {

using query::Type;

constexpr int64_t kPruneEvery = 256;

int64_t OldestKeptMicros() { return NowMicros() - std::chrono::microseconds(limits::kJobRetention).count(); }

constexpr size_t kUnwrittenEndsKept = 1000;
constexpr const char* kEndJob =
    "UPDATE jobs SET status = ?, end_micros = ?, error = ?, input_bytes = ?, output_bytes = ?, rows_produced "
    "= ?, "
    "rows_inserted = ?, records_read = ?, records_rejected = ?, offsets = nullif(?, ''), snapshot_id = "
    "nullif(?, 0) WHERE number = ?";

}  // namespace

JobHistory::JobHistory(const std::string& location, std::string node)
    : database_(location, Database::Durability::kSurvivesCrashOfProcess), node_(std::move(node)) {
  const std::string table =
      fmt::format(R"(
      CREATE TABLE jobs (
        number {}, status TEXT NOT NULL, type TEXT, text TEXT, creator TEXT,
        cluster TEXT, tag TEXT, start_micros BIGINT, end_micros BIGINT, error TEXT, input_bytes BIGINT,
        output_bytes BIGINT, rows_produced BIGINT, rows_inserted BIGINT, records_read BIGINT,
        records_rejected BIGINT, offsets TEXT, snapshot_id BIGINT);
      CREATE INDEX running_jobs ON jobs (number) WHERE status = 'RUNNING';)",
                  database_.is_shared() ? "BIGSERIAL PRIMARY KEY" : "INTEGER PRIMARY KEY AUTOINCREMENT");
  database_.Migrate("jobs", {table, "ALTER TABLE jobs ADD COLUMN node TEXT NOT NULL DEFAULT ''"});
  if (!database_.is_shared()) Tidy({});
}

void JobHistory::Tidy(const Strings& live_nodes) {
  database_.Execute(
      "UPDATE jobs SET status = 'CANCELLED', error = 'the server ended before the outcome was recorded' "
      "WHERE status = 'RUNNING' AND (node = '' OR ? NOT LIKE '%' || node || '%')",
      {Join(live_nodes)});
  const std::scoped_lock lock(mutex_);
  for (; !unwritten_ends_.empty(); unwritten_ends_.pop_back())
    database_.Execute(kEndJob, unwritten_ends_.back());
}

int64_t JobHistory::Begin(const Job& job) noexcept try {
  const auto rows = database_.Query(
      "INSERT INTO jobs (status, type, text, creator, cluster, tag, start_micros, node) "
      "VALUES ('RUNNING', ?, ?, ?, ?, ?, ?, ?) RETURNING number",
      {job.type, std::string(FirstCodePoints(job.text, limits::kJobTextCharacters)), job.creator,
       job.virtual_cluster, job.tag, job.start_micros, node_});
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

void JobHistory::End(int64_t number, const Job& job, const std::optional<Error>& error) noexcept {
  if (number == 0) return;
  const std::string status = !error ? "SUCCEED" : error->code() == kCancelled ? "CANCELLED" : "FAILED";
  const Row end = {status,
                   NowMicros(),
                   error ? Cell(error->Describe()) : Cell(),
                   job.input_bytes,
                   job.output_bytes,
                   job.rows_produced,
                   job.rows_inserted,
                   job.records_read,
                   job.records_rejected,
                   job.offsets,
                   job.snapshot_id,
                   number};
  try {
    database_.Execute(kEndJob, end);
  } catch (...) {
    LogWarning("cannot write the job history: " + CurrentError().message());
    const std::scoped_lock lock(mutex_);
    if (unwritten_ends_.size() < kUnwrittenEndsKept) unwritten_ends_.push_back(end);
  }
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
  enum { kNumber, kStart = 6, kDate = 15 };
  std::vector<Row> rows = database_.Query(
      "SELECT number, status, type, text, creator, error, start_micros, end_micros, "
      "CAST(end_micros - start_micros AS DOUBLE PRECISION) / 1e6, input_bytes, output_bytes, rows_produced, "
      "rows_inserted, cluster, tag, NULL, records_read, records_rejected, offsets, snapshot_id "
      "FROM jobs WHERE number < ? AND start_micros >= ? ORDER BY number DESC LIMIT ?",
      {before, OldestKeptMicros(), limit});
  for (Row& row : rows) {
    before = std::get<int64_t>(row[kNumber]);
    const std::tm start = fmt::gmtime(std::get<int64_t>(row[kStart]) / 1'000'000);
    row[kNumber] = fmt::format("{:%Y%m%d%H%M%S}{:010}", start, before);
    row[kDate] = fmt::format("{:%Y-%m-%d}", start);
  }
  return rows;
}

std::vector<Row> JobHistory::Failures(const std::string& tag, int64_t since_micros, int64_t limit) {
  return database_.Query(
      "SELECT number, end_micros, error FROM jobs WHERE status = 'FAILED' AND tag = ? AND start_micros >= ? "
      "AND type <> 'SQL' ORDER BY number DESC LIMIT ?",
      {tag, since_micros, limit});
}

}  // namespace lakepipe::store

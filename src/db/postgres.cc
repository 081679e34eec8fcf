#include <libpq-fe.h>
#include <poll.h>

#include <array>

#include "base/clock.h"
#include "base/error.h"
#include "base/handle.h"
#include "base/ids.h"
#include "base/numbers.h"
#include "base/text.h"
#include "db/database_driver.h"

namespace lakepipe {
namespace {

using Result = Handle<PGresult, PQclear>;

constexpr Oid kBigInt = 20;
constexpr Oid kInteger = 23;
constexpr Oid kText = 25;
constexpr Oid kDouble = 701;
constexpr std::string_view kReadOnly = "25006";

// Longer than the server's own limit, so it is met only when the server is frozen or cut off.
constexpr Millis kAnswerTimeout{12'000};
// Callers that queued behind a failed attempt to connect share its error.
constexpr Millis kReconnectPause{250};

// Our tables have a schema of their own. The catalog's are in the usual one, where other engines look.
constexpr const char* kSessionSettings = R"(
    SELECT set_config('search_path', 'lakepipe_state, ' || current_setting('search_path'), false);
    SET statement_timeout = '10s';
    SET idle_in_transaction_session_timeout = '8s';
    SET default_transaction_isolation = 'read committed';)";

std::string WithDollars(std::string_view sql) {
  std::string out;
  int count = 0;
  bool quoted = false;
  for (size_t i = 0; i < sql.size(); ++i) {
    quoted ^= sql[i] == '\'';
    out += sql[i] == '?' && !quoted ? '$' : sql[i];
    if (sql[i] == '?' && !quoted && (i + 1 == sql.size() || !IsDigit(sql[i + 1])))
      out += std::to_string(++count);
  }
  return out;
}

// PostgreSQL's text holds neither a zero byte nor broken UTF-8.
std::string Storable(const std::string& text) {
  return IsUtf8(text) ? ReplaceAll(text, std::string_view("\0", 1), "\uFFFD")
                      : Excerpt(text, 4 * text.size());
}

Cell ReadCell(const PGresult* result, int row, int column) {
  if (PQgetisnull(result, row, column) != 0) return {};
  const char* text = PQgetvalue(result, row, column);
  switch (PQftype(result, column)) {
    case kBigInt:
    case kInteger: return ParseInteger(text).value();
    case kDouble: return std::strtod(text, nullptr);
    default: return text;
  }
}

std::string OneLine(std::string_view message) {
  return Excerpt(Trim(message.substr(0, message.find('\n'))), 400);
}

class Postgres final : public DatabaseDriver {
 public:
  Postgres(std::string url, Database::Durability durability)
      : url_(std::move(url)), name_(DescribePostgres(url_)), durability_(durability) {
    Session();
  }

  std::string name() const override { return name_; }

  int64_t Session() override {
    // A server that has closed the connection has left its reason, and then the end, to be read.
    for (int read = 0; read < 2 && connection_; ++read) {
      if (PQconsumeInput(connection_.get()) == 0) connection_.reset();
    }
    if (!connection_) Connect();
    return session_;
  }

  Outcome Run(std::string_view sql, const Row& parameters) override {
    Strings texts(parameters.size());
    std::vector<const char*> values;
    std::vector<Oid> types;
    for (size_t i = 0; i < parameters.size(); ++i) {
      Oid& type = types.emplace_back(0);
      if (const auto* text = std::get_if<std::string>(&parameters[i]))
        std::tie(type, texts[i]) = std::pair(kText, Storable(*text));
      if (const auto* integer = std::get_if<int64_t>(&parameters[i]))
        std::tie(type, texts[i]) = std::pair(kBigInt, fmt::to_string(*integer));
      if (const auto* real = std::get_if<double>(&parameters[i]))
        std::tie(type, texts[i]) = std::pair(kDouble, fmt::to_string(*real));
      values.push_back(type == 0 ? nullptr : texts[i].c_str());
    }
    const Result result =
        Await(PQsendQueryParams(connection_.get(), WithDollars(sql).c_str(), static_cast<int>(values.size()),
                                types.data(), values.data(), nullptr, nullptr, 0));
    Outcome outcome{.changes = ParseInteger(PQcmdTuples(result.get())).value_or(0)};
    for (int row = 0; row < PQntuples(result.get()); ++row) {
      Row& cells = outcome.rows.emplace_back();
      for (int column = 0; column < PQnfields(result.get()); ++column)
        cells.push_back(ReadCell(result.get(), row, column));
    }
    return outcome;
  }

  void RunScript(const std::string& script) override {
    Await(PQsendQuery(connection_.get(), script.c_str()));
  }
  void Begin() override { RunScript("BEGIN"); }

  int64_t Version(const std::string& part) override {
    RunScript("SELECT pg_advisory_xact_lock(hashtextextended('lakepipe migration', 0))");
    // IF NOT EXISTS would need the right to create a schema, even where an administrator has made it.
    if (Run("SELECT 1 FROM pg_namespace WHERE nspname = 'lakepipe_state'", {}).rows.empty())
      RunScript("CREATE SCHEMA lakepipe_state");
    RunScript(
        "CREATE TABLE IF NOT EXISTS lakepipe_state.versions (part TEXT PRIMARY KEY, version BIGINT NOT "
        "NULL)");
    const auto rows = Run("SELECT version FROM lakepipe_state.versions WHERE part = ?", {part}).rows;
    return rows.empty() ? 0 : std::get<int64_t>(rows[0][0]);
  }

  void SetVersion(const std::string& part, int64_t version) override {
    Run("INSERT INTO lakepipe_state.versions VALUES (?, ?) ON CONFLICT (part) DO UPDATE SET version = "
        "excluded.version",
        {part, version});
  }

  // From here on the server ends a session that falls silent, and with it a frozen node's locks.
  bool TryLock(const std::string& name) override {
    const auto taken =
        Run("SELECT pg_try_advisory_lock(hashtextextended(?, 0))::int, set_config('idle_session_timeout', "
            "'10s', false) WHERE pg_backend_pid() = ?",
            {Digest(name), backend_});
    if (taken.rows.empty()) throw SharedBackend();
    return taken.rows[0][0] == Cell(1);
  }

  void Unlock(const std::string& name) noexcept override try {
    Run("SELECT pg_advisory_unlock(hashtextextended(?, 0))", {Digest(name)});
  } catch (...) {
    connection_.reset();
  }

 private:
  void Connect() {
    if (SteadyClock::now() < next_attempt_) throw Error(*refusal_);
    // The URL overrides what comes before it.
    constexpr std::array<const char*, 6> kKeys = {"connect_timeout", "application_name",
                                                  "target_session_attrs", "dbname", "client_encoding"};
    const std::array<const char*, 6> values = {"5", "lakepipe", "read-write", url_.c_str(), "UTF8"};
    const auto open = [&] {
      return Handle<PGconn, PQfinish>(PQconnectdbParams(kKeys.data(), values.data(), 1));
    };
    connection_ = open();
    try {
      if (PQstatus(connection_.get()) != CONNECTION_OK) Break(PQerrorMessage(connection_.get()));
      if (PQserverVersion(connection_.get()) < 140'000)
        throw Error(kUnsupported, "{} is older than version 14", name_).Hint("Upgrade it");
      PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
      PQsetnonblocking(connection_.get(), 1);
      // A pooler makes up the number that it tells its clients.
      backend_ = Backend();
      if (backend_ != PQbackendPID(connection_.get())) RequireOwnBackend(open());
      RunScript(kSessionSettings);
      if (durability_ != Database::Durability::kSynced) RunScript("SET synchronous_commit = off");
      ++session_;
    } catch (const Error& error) {
      connection_.reset();
      refusal_ = error;
      // A server that is up and has turned us down will do so again, and so will libpq for a wrong parameter.
      // So a node that is starting need not wait.
      if (session_ == 0 && error.code() == kStorage) {
        const PGPing ping = PQpingParams(kKeys.data(), values.data(), 1);
        if (ping == PQPING_OK || ping == PQPING_NO_ATTEMPT) {
          refusal_ = Error(kInvalid, "{}", error.message())
                         .Hint("Check the user, the password, the database and the parameters in --state");
        }
      }
      next_attempt_ = SteadyClock::now() + kReconnectPause;
      throw Error(*refusal_);
    }
  }

  int64_t Backend() { return std::get<int64_t>(Run("SELECT pg_backend_pid()", {}).rows[0][0]); }

  Error SharedBackend() const {
    return Error(kUnsupported,
                 "{} is behind a pooler that shares sessions between transactions, where locks do not work",
                 name_)
        .Hint("Connect directly, or with PgBouncer's pool_mode = session");
  }

  // Such a pooler lends the session that was used last to the next who asks.
  void RequireOwnBackend(Handle<PGconn, PQfinish> second) {
    if (PQstatus(second.get()) != CONNECTION_OK) return;
    Handle<PGconn, PQfinish> own = std::exchange(connection_, std::move(second));
    const bool is_lent = Backend() == backend_;
    connection_ = std::move(own);
    if (is_lent || Backend() != backend_) throw SharedBackend();
  }

  [[noreturn]] void Break(const std::string& reason) {
    connection_.reset();
    throw Error(kStorage, "{}: {}", name_, OneLine(reason));
  }

  // Waits for the last result of what was sent. libpq's own wait has no limit.
  Result Await(int was_sent) {
    PGconn* connection = connection_.get();
    if (was_sent == 0) Break(PQerrorMessage(connection));
    const Deadline deadline(kAnswerTimeout);
    Result last;
    while (true) {
      const int unsent = PQflush(connection);
      if (unsent < 0) Break(PQerrorMessage(connection));
      if (unsent == 0 && PQisBusy(connection) == 0) {
        Result next(PQgetResult(connection));
        if (!next) break;
        last = std::move(next);
        continue;
      }
      pollfd socket{PQsocket(connection), static_cast<int16_t>(unsent > 0 ? POLLIN | POLLOUT : POLLIN), 0};
      if (poll(&socket, 1, deadline.remaining_millis()) == 0) Break("no answer in time");
      if (PQconsumeInput(connection) == 0) Break(PQerrorMessage(connection));
    }
    if (PQresultStatus(last.get()) != PGRES_FATAL_ERROR) return last;
    // The details may quote a row, and a definition holds passwords.
    const char* reason = PQresultErrorField(last.get(), PG_DIAG_MESSAGE_PRIMARY);
    // After a failover this may be a standby, and a new connection finds the primary.
    if (const char* state = PQresultErrorField(last.get(), PG_DIAG_SQLSTATE);
        state != nullptr && state == kReadOnly)
      Break(reason);
    throw Error(kStorage, "{}: {}", name_, OneLine(reason != nullptr ? reason : PQerrorMessage(connection)));
  }

  std::string url_;
  std::string name_;
  Database::Durability durability_;
  Handle<PGconn, PQfinish> connection_;
  int64_t session_ = 0;
  int64_t backend_ = 0;  // The number of the server's process for this session.
  SteadyClock::time_point next_attempt_;
  std::optional<Error> refusal_;
};

}  // namespace

std::string DescribePostgres(const std::string& url) {
  // libpq would take the rest of a password with an @ or a / for the host, and name that in its errors.
  const std::string_view rest = std::string_view(url).substr(std::min(url.find("://") + 3, url.size()));
  const size_t at = rest.rfind('@');
  const bool is_clear = at == std::string_view::npos || rest.find_first_of("@/?") == at;
  const Handle<PQconninfoOption, PQconninfoFree> options(
      IsPostgresUrl(url) && is_clear ? PQconninfoParse(url.c_str(), nullptr) : nullptr);
  if (!options) {
    throw Error(kInvalid,
                "--state is not a URL such as postgresql://user:password@host:5432/database?sslmode=require")
        .Hint(
            "In a user or a password, write @ as %40, / as %2F, ? as %3F and % as %25; or give the password "
            "in "
            "PGPASSWORD");
  }
  std::map<std::string, std::string> given;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) given[option->keyword] = option->val;
  }
  return fmt::format("PostgreSQL at {}{}{}/{}", given["host"], given["port"].empty() ? "" : ":",
                     given["port"], given["dbname"]);
}

std::unique_ptr<DatabaseDriver> OpenPostgres(const std::string& url, Database::Durability durability) {
  return std::make_unique<Postgres>(url, durability);
}

}  // namespace lakepipe

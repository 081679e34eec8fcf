#include "base/database.h"

#include <sqlite3.h>

#include "base/error.h"
#include "base/handle.h"

namespace lakepipe {
namespace {

constexpr int kBusyTimeoutMillis = 10'000;

int Bind(sqlite3_stmt* statement, int index, const Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell)) {
    return sqlite3_bind_text64(statement, index, text->data(), text->size(), nullptr, SQLITE_UTF8);
  }
  if (const auto* integer = std::get_if<int64_t>(&cell))
    return sqlite3_bind_int64(statement, index, *integer);
  if (const auto* real = std::get_if<double>(&cell)) return sqlite3_bind_double(statement, index, *real);
  return sqlite3_bind_null(statement, index);
}

Cell ReadCell(sqlite3_stmt* statement, int column) {
  switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL: return {};
    case SQLITE_INTEGER: return int64_t{sqlite3_column_int64(statement, column)};
    case SQLITE_FLOAT: return sqlite3_column_double(statement, column);
    default: {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
      return std::string(text, sqlite3_column_bytes(statement, column));
    }
  }
}

}  // namespace

Database::Database(const std::string& path, Durability durability) : path_(path) {
  try {
    Require(sqlite3_open(path.c_str(), &connection_));
    sqlite3_busy_timeout(connection_, kBusyTimeoutMillis);
    // With a write-ahead log, a slow outside reader cannot hold up a commit.
    Query("PRAGMA journal_mode = WAL");
    Query(durability == Durability::kSynced ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
  } catch (...) {
    sqlite3_close(connection_);
    throw;
  }
}

Database::~Database() { sqlite3_close(connection_); }

void Database::Require(int status) {
  if (status != SQLITE_OK && status != SQLITE_DONE)
    throw Error(kStorage, "{}: {}", path_, sqlite3_errmsg(connection_));
}

std::vector<Row> Database::Query(std::string_view sql, const Row& parameters) {
  const std::scoped_lock lock(mutex_);
  sqlite3_stmt* statement = nullptr;
  Require(sqlite3_prepare_v2(connection_, sql.data(), static_cast<int>(sql.size()), &statement, nullptr));
  const Handle<sqlite3_stmt, sqlite3_finalize> owner(statement);
  for (size_t i = 0; i < parameters.size(); ++i)
    Require(Bind(statement, static_cast<int>(i + 1), parameters[i]));
  std::vector<Row> rows;
  int status = 0;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
    Row& row = rows.emplace_back();
    for (int i = 0; i < sqlite3_column_count(statement); ++i) row.push_back(ReadCell(statement, i));
  }
  Require(status);
  return rows;
}

int64_t Database::Execute(std::string_view sql, const Row& parameters) {
  const std::scoped_lock lock(mutex_);
  Query(sql, parameters);
  return sqlite3_changes64(connection_);
}

void Database::Transaction(const std::function<void()>& work) {
  const std::scoped_lock lock(mutex_);
  Execute("BEGIN IMMEDIATE");
  try {
    work();
    Execute("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_, "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void Database::Migrate(const std::vector<std::string_view>& scripts) {
  Transaction([&] {
    const auto version = static_cast<size_t>(std::get<int64_t>(Query("PRAGMA user_version")[0][0]));
    if (version > scripts.size()) {
      throw Error(kUnsupported, "{} has format version {}, and this release reads up to {}", path_, version,
                  scripts.size())
          .Hint("Run the newer release that wrote it");
    }
    for (size_t i = version; i < scripts.size(); ++i) {
      Require(sqlite3_exec(connection_, std::string(scripts[i]).c_str(), nullptr, nullptr, nullptr));
    }
    Execute(fmt::format("PRAGMA user_version = {}", scripts.size()));
  });
}

}  // namespace lakepipe

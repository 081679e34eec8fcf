#include <sqlite3.h>

#include "base/error.h"
#include "base/handle.h"
#include "db/database_driver.h"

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

class Sqlite final : public DatabaseDriver {
 public:
  Sqlite(std::string path, Database::Durability durability) : path_(std::move(path)) {
    sqlite3* opened = nullptr;
    const int status = sqlite3_open(path_.c_str(), &opened);
    connection_.reset(opened);
    Require(status);
    sqlite3_busy_timeout(opened, kBusyTimeoutMillis);
    // With a write-ahead log, a slow outside reader cannot hold up a commit.
    RunScript(fmt::format("PRAGMA journal_mode = WAL; PRAGMA synchronous = {}",
                          durability == Database::Durability::kSynced ? "FULL" : "NORMAL"));
  }

  std::string name() const override { return path_; }

  Outcome Run(std::string_view sql, const Row& parameters) override {
    sqlite3_stmt* statement = nullptr;
    Require(
        sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &statement, nullptr));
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
    return {std::move(rows), sqlite3_changes64(connection_.get())};
  }

  void RunScript(const std::string& script) override {
    Require(sqlite3_exec(connection_.get(), script.c_str(), nullptr, nullptr, nullptr));
  }
  void Begin() override { RunScript("BEGIN IMMEDIATE"); }

  int64_t Version(const std::string& /*part*/) override {
    return std::get<int64_t>(Run("PRAGMA user_version", {}).rows[0][0]);
  }
  void SetVersion(const std::string& /*part*/, int64_t version) override {
    RunScript(fmt::format("PRAGMA user_version = {}", version));
  }

 private:
  void Require(int status) const {
    if (status != SQLITE_OK && status != SQLITE_DONE)
      throw Error(kStorage, "{}: {}", path_, sqlite3_errmsg(connection_.get()));
  }

  std::string path_;
  Handle<sqlite3, sqlite3_close> connection_;
};

}  // namespace

std::unique_ptr<DatabaseDriver> OpenSqlite(const std::string& path, Database::Durability durability) {
  return std::make_unique<Sqlite>(path, durability);
}

}  // namespace lakepipe

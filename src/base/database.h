#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <variant>
#include <vector>

struct sqlite3;

namespace lakepipe {

// A value in a small table: a row of the database, or of a SHOW statement.
using Cell = std::variant<std::monostate, int64_t, double, std::string>;
using Row = std::vector<Cell>;

// One SQLite file. Thread-safe. Failures are kStorage.
class Database {
 public:
  enum class Durability { kSynced, kSurvivesCrashOfProcess };

  explicit Database(const std::string& path, Durability durability = Durability::kSynced);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  std::vector<Row> Query(std::string_view sql, const Row& parameters = {});
  // Returns how many rows changed.
  int64_t Execute(std::string_view sql, const Row& parameters = {});
  // Rolls back if `work` throws.
  void Transaction(const std::function<void()>& work);
  // Runs the scripts that this file has not had yet. Refuses a file from a newer release.
  void Migrate(const std::vector<std::string_view>& scripts);

 private:
  void Require(int status);

  std::string path_;
  std::recursive_mutex mutex_;
  sqlite3* connection_ = nullptr;
};

}  // namespace lakepipe

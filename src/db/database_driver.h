#pragma once

#include "db/database.h"

// Private to Database.
namespace lakepipe {

// What differs between SQLite and PostgreSQL. Not thread-safe.
class DatabaseDriver {
 public:
  struct Outcome {
    std::vector<Row> rows;
    int64_t changes = 0;
  };

  virtual ~DatabaseDriver() = default;

  virtual std::string name() const = 0;
  // Connects again if need be. The number changes whenever it has.
  virtual int64_t Session() { return 1; }
  virtual Outcome Run(std::string_view sql, const Row& parameters) = 0;
  virtual void RunScript(const std::string& script) = 0;
  virtual void Begin() = 0;

  // Inside a transaction. Reading it keeps other processes from migrating until that ends.
  virtual int64_t Version(const std::string& part) = 0;
  virtual void SetVersion(const std::string& part, int64_t version) = 0;

  // Against other processes.
  virtual bool TryLock(const std::string& /*name*/) { return true; }
  virtual void Unlock(const std::string& /*name*/) noexcept {}
};

std::unique_ptr<DatabaseDriver> OpenSqlite(const std::string& path, Database::Durability durability);
std::unique_ptr<DatabaseDriver> OpenPostgres(const std::string& url, Database::Durability durability);

}  // namespace lakepipe

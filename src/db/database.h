#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <variant>
#include <vector>

namespace lakepipe {

// A value in a small table: a row of the database, or of a SHOW statement.
using Cell = std::variant<std::monostate, int64_t, double, std::string>;
using Row = std::vector<Cell>;

class DatabaseDriver;

// One connection to a SQLite file or, given a postgresql:// URL, to that server. Parameters are written ? or
// ?N. Thread-safe. Failures are kStorage, and a change that fails may still have been made.
class Database {
 public:
  enum class Durability { kSynced, kSurvivesCrashOfProcess };

  // Excludes every thread of every process that uses the database. A frozen process loses it with its
  // connection; whatever the holding thread asks of the database then fails, until it unlocks.
  class Lock {
   public:
    // One that only spares rivals wasted work may be lost without harm.
    enum Purpose { kSafety, kEfficiency };

    Lock(Database& database, std::string name, Purpose purpose = kSafety)
        : database_(database), name_(std::move(name)), purpose_(purpose) {}

    // Throws kStorage if this thread has lost a lock that it holds for safety in PostgreSQL. Otherwise it
    // cannot lose one by freezing before this time, in seconds since 1970 by that server's clock. Nothing if
    // it holds none.
    static std::optional<double> RequireHeld();

    void lock();
    bool try_lock();
    void unlock() noexcept;

   private:
    Database& database_;
    std::string name_;
    Purpose purpose_;
  };

  explicit Database(const std::string& location, Durability durability = Durability::kSynced);
  ~Database();

  // Whether it is PostgreSQL, which other nodes may be using.
  bool is_shared() const { return is_shared_; }

  std::vector<Row> Query(std::string_view sql, const Row& parameters = {});
  // Returns how many rows changed.
  int64_t Execute(std::string_view sql, const Row& parameters = {});
  // Rolls back if `work` throws.
  void Transaction(const std::function<void()>& work);
  using Migration = std::variant<std::string_view, std::function<void()>>;  // A script, or code.

  // Runs the migrations that `part` has not had yet, and refuses what a newer release has written. A file
  // holds one part.
  void Migrate(const std::string& part, const std::vector<Migration>& migrations);
  // How many it has had, inside a transaction. Throws kUnsupported if that is more than `newest`.
  int64_t Version(const std::string& part, int64_t newest);

 private:
  struct Holder {
    std::thread::id thread;
    int64_t session = 0;
  };

  int64_t RequireSession();

  bool is_shared_;
  std::unique_ptr<DatabaseDriver> driver_;
  std::recursive_mutex mutex_;
  std::optional<int64_t> transaction_session_;

  std::mutex locks_mutex_;
  std::condition_variable unlocked_;
  std::map<std::string, Holder> locks_;
};

bool IsPostgresUrl(std::string_view location);
// "PostgreSQL at host:port/database", without the password. Throws kInvalid.
std::string DescribePostgres(const std::string& url);

}  // namespace lakepipe

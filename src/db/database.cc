#include "db/database.h"

#include "base/cancellation.h"
#include "base/clock.h"
#include "db/database_driver.h"

namespace lakepipe {
namespace {

constexpr Millis kLockRetryInterval{20};
// Less than the time after which PostgreSQL ends a silent session.
constexpr double kLeaseSeconds = 8;

// Once for each lock that this thread holds there for safety.
thread_local std::vector<Database*> locked_databases;

}  // namespace

bool IsPostgresUrl(std::string_view location) {
  return location.starts_with("postgresql://") || location.starts_with("postgres://");
}

Database::Database(const std::string& location, Durability durability)
    : is_shared_(IsPostgresUrl(location)),
      driver_(is_shared_ ? OpenPostgres(location, durability) : OpenSqlite(location, durability)) {}

Database::~Database() = default;

int64_t Database::RequireSession() {
  const int64_t session = driver_->Session();
  const std::scoped_lock lock(locks_mutex_);
  const auto is_lost = [&](const auto& entry) {
    const Holder& holder = entry.second;
    return holder.thread == std::this_thread::get_id() && holder.session != 0 && holder.session != session;
  };
  if (transaction_session_.value_or(session) != session || std::ranges::any_of(locks_, is_lost))
    throw Error(kStorage, "the connection to {} was lost meanwhile", driver_->name()).Hint("Try again");
  return session;
}

std::vector<Row> Database::Query(std::string_view sql, const Row& parameters) {
  const std::scoped_lock lock(mutex_);
  RequireSession();
  return driver_->Run(sql, parameters).rows;
}

int64_t Database::Execute(std::string_view sql, const Row& parameters) {
  const std::scoped_lock lock(mutex_);
  RequireSession();
  return driver_->Run(sql, parameters).changes;
}

void Database::Transaction(const std::function<void()>& work) {
  const std::scoped_lock lock(mutex_);
  const int64_t session = RequireSession();
  driver_->Begin();
  transaction_session_ = session;
  try {
    work();
    Execute("COMMIT");
    transaction_session_.reset();
  } catch (...) {
    transaction_session_.reset();
    try {
      driver_->RunScript("ROLLBACK");
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the failure has ended it already.
    }
    throw;
  }
}

void Database::Migrate(const std::string& part, const std::vector<Migration>& migrations) {
  Transaction([&] {
    for (const Migration& migration : std::span(migrations).subspan(Version(part, std::ssize(migrations)))) {
      const auto* script = std::get_if<std::string_view>(&migration);
      script != nullptr ? driver_->RunScript(std::string(*script))
                        : std::get<std::function<void()>>(migration)();
    }
    driver_->SetVersion(part, std::ssize(migrations));
  });
}

int64_t Database::Version(const std::string& part, int64_t newest) {
  const std::scoped_lock lock(mutex_);
  const int64_t version = driver_->Version(part);
  if (version <= newest) return version;
  throw Error(kUnsupported, "{} has format version {}, and this release reads up to {}", driver_->name(),
              version, newest)
      .Hint("Run the newer release that wrote it");
}

bool Database::Lock::try_lock() {
  std::unique_lock names(database_.locks_mutex_);
  if (!database_.locks_.try_emplace(name_, std::this_thread::get_id()).second) return false;
  names.unlock();
  try {
    const std::scoped_lock lock(database_.mutex_);
    const int64_t session = database_.RequireSession();
    if (database_.driver_->TryLock(name_)) {
      names.lock();
      database_.locks_[name_].session = session;
      if (purpose_ == kSafety && database_.is_shared()) locked_databases.push_back(&database_);
      return true;
    }
  } catch (...) {
    unlock();
    throw;
  }
  unlock();
  return false;
}

std::optional<double> Database::Lock::RequireHeld() {
  std::optional<double> until;
  for (Database* database : locked_databases) {
    const auto now = database->Query("SELECT date_part('epoch', clock_timestamp())");
    if (!until) until = std::get<double>(now[0][0]) + kLeaseSeconds;
  }
  return until;
}

void Database::Lock::lock() {
  while (!try_lock()) {
    Cancellation::Check();
    std::unique_lock names(database_.locks_mutex_);
    database_.unlocked_.wait_for(names, kLockRetryInterval);
  }
}

void Database::Lock::unlock() noexcept {
  const std::scoped_lock lock(database_.mutex_);
  const std::scoped_lock names(database_.locks_mutex_);
  if (database_.locks_.extract(name_).mapped().session == 0) return;
  if (const auto held = std::ranges::find(locked_databases, &database_);
      purpose_ == kSafety && held != locked_databases.end())
    locked_databases.erase(held);
  database_.driver_->Unlock(name_);
  database_.unlocked_.notify_all();
}

}  // namespace lakepipe

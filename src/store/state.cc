#include "store/state.h"

#include <fcntl.h>
#include <unistd.h>

namespace lakepipe::store {
namespace {

// Definitions hold passwords. SQLite gives its side files the mode of the main one.
std::string CreatePrivately(const std::string& path) {
  if (IsPostgresUrl(path) || path == ":memory:") return path;
  if (const int descriptor = open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
      descriptor >= 0)
    close(descriptor);
  return path;
}

}  // namespace

State::State(const std::string& location) : Database(CreatePrivately(location)) {
  Migrate("state", {R"(
      CREATE TABLE definitions (
        kind TEXT NOT NULL, schema_name TEXT NOT NULL, name TEXT NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (kind, schema_name, name));)",
                    R"(
      CREATE TABLE receipts (
        user_name TEXT NOT NULL, session_id TEXT NOT NULL, operation_id TEXT NOT NULL,
        id TEXT NOT NULL UNIQUE, digest TEXT NOT NULL, note TEXT NOT NULL, outcome TEXT NOT NULL,
        created_ms BIGINT NOT NULL, PRIMARY KEY (user_name, session_id, operation_id));
      CREATE INDEX receipts_by_age ON receipts (created_ms);
      CREATE TABLE sessions (
        user_name TEXT NOT NULL, id TEXT NOT NULL, body TEXT NOT NULL, used_ms BIGINT NOT NULL,
        PRIMARY KEY (user_name, id));
      CREATE INDEX sessions_by_age ON sessions (used_ms);)"});
}

}  // namespace lakepipe::store

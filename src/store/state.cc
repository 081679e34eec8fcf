#include "store/state.h"

#include <fcntl.h>
#include <unistd.h>

#include "store/migrations.h"

namespace lakepipe::store {
namespace {

// How many migrations there are. Release 0.1.0 had two.
constexpr int64_t kVersion = 4;

// Definitions hold passwords. SQLite gives its side files the mode of the main one.
std::string CreatePrivately(const std::string& path) {
  if (IsPostgresUrl(path) || path == ":memory:") return path;
  if (const int descriptor = open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
      descriptor >= 0)
    close(descriptor);
  return path;
}

std::vector<StoredDefinition> ReadOldDefinitions(Database& state) {
  std::vector<StoredDefinition> definitions;
  for (const Row& row : state.Query("SELECT kind, schema_name, name, body, '' FROM definitions"))
    definitions.push_back(UpgradeDefinition(StoredDefinition::FromRow(row)));
  return definitions;
}

void RewriteDefinitions(Database& state) {
  for (const StoredDefinition& definition : ReadOldDefinitions(state))
    state.Execute(
        "UPDATE definitions SET body = ?4, id = ?5 WHERE kind = ?1 AND schema_name = ?2 AND name = ?3",
        definition.ToRow());
}

}  // namespace

StateDatabase::StateDatabase(const std::string& location) : Database(CreatePrivately(location)) {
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
      CREATE INDEX sessions_by_age ON sessions (used_ms);)",
                    R"(
      ALTER TABLE definitions ADD COLUMN id TEXT NOT NULL DEFAULT '';
      CREATE INDEX definitions_by_id ON definitions (id);)",
                    [this] { RewriteDefinitions(*this); }});
}

std::vector<StoredDefinition> ReadDefinitions(Database& state) {
  if (state.Version("state", kVersion) < kVersion) return ReadOldDefinitions(state);
  std::vector<StoredDefinition> definitions;
  for (const Row& row : state.Query(StoredDefinition::kSelectAll))
    definitions.push_back(StoredDefinition::FromRow(row));
  return definitions;
}

}  // namespace lakepipe::store

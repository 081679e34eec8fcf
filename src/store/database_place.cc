#include "store/database_place.h"

#include "base/error.h"

namespace lakepipe::store {
namespace {

// Replication of the files keeps both numbers. A dump or a template gives new ones.
std::string IdentityOfDatabase(Database& state) {
  const auto rows = state.Query(
      "SELECT oid::text || '/' || 'place'::regclass::oid::text FROM pg_database WHERE datname = "
      "current_database()");
  return std::get<std::string>(rows.at(0).at(0));
}

void CreateTable(Database& state) {
  state.Migrate("place", {"CREATE TABLE place (one INT PRIMARY KEY, identity TEXT NOT NULL)"});
}

}  // namespace

void RequireOwnDatabase(Database& state) {
  CreateTable(state);
  const std::string identity = IdentityOfDatabase(state);
  state.Execute("INSERT INTO place VALUES (1, ?) ON CONFLICT DO NOTHING", {identity});
  if (!state.Query("SELECT 1 FROM place WHERE identity = ?", {identity}).empty()) return;
  throw Error(
      kInvalid,
      "this is a copy of a cluster's database, and nodes on it would change and delete the original's "
      "files")
      .Hint(
          "For a cluster with files of its own, use lakepipe backup and lakepipe restore. If the original's "
          "nodes have stopped for good, run: lakepipe adopt --state URL");
}

void AdoptDatabase(Database& state) {
  CreateTable(state);
  state.Execute("DELETE FROM place");
  RequireOwnDatabase(state);
}

}  // namespace lakepipe::store

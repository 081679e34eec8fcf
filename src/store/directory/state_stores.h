#pragma once

#include "db/database.h"
#include "iceberg/spec/table.h"

namespace lakepipe::store {

// A row of the built-in catalog.
struct StoredTable {
  iceberg::TableName name;
  std::string metadata_file;
};
std::vector<StoredTable> StoredTables(Database& catalog);

// Everything that a server or a cluster stores, but for its tables' files.
class StateStores {
 public:
  static constexpr const char* kFiles[] = {"/state.db", "/jobs.db", "/catalog.db"};

  // In a folder, or at PostgreSQL's URL. Makes what is missing, and brings it to this release's format.
  static StateStores Create(const std::string& location);
  // As it is, since a server of an earlier release may be running on it. Throws kNotFound if none ever has.
  static StateStores Open(const std::string& location);

  Database& state() { return *state_; }
  Database& jobs() { return jobs_ ? *jobs_ : *state_; }
  Database& catalog() { return catalog_ ? *catalog_ : *state_; }

  // Throws kAlreadyExists if a server has used it.
  void RequireUnused(std::string_view described);
  // Throws unless every definition can be stored in `other`, given the state keys.
  void RequireKeysFor(const std::string& other);

  enum class Secrets { kAsStored, kAsTheTargetKeepsThem };
  // As it all was at one moment, the history aside. In PostgreSQL it lands whole or not at all.
  void CopyInto(StateStores& target, Secrets secrets);

 private:
  StateStores(std::string location, std::shared_ptr<Database> state);
  void CopyCatalog(StateStores& target);

  std::string location_;
  std::shared_ptr<Database> state_;
  // PostgreSQL has them all behind one connection.
  std::unique_ptr<Database> jobs_;
  std::unique_ptr<Database> catalog_;
};

}  // namespace lakepipe::store

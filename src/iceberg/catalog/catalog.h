#pragma once

#include <algorithm>
#include <memory>
#include <mutex>

#include "iceberg/io/file_io.h"
#include "iceberg/spec/metadata.h"
#include "iceberg/spec/table.h"

namespace lakepipe::iceberg {

// Names tables, and swaps their metadata atomically. Thread-safe.
class Catalog {
 public:
  virtual ~Catalog() = default;

  virtual std::vector<std::string> ListNamespaces() = 0;
  virtual bool HasNamespace(const std::string& name) { return std::ranges::contains(ListNamespaces(), name); }
  // False when it exists already.
  virtual bool CreateNamespace(const std::string& name) = 0;
  virtual void DropNamespace(const std::string& name) = 0;

  virtual std::vector<std::string> ListTables(const std::string& name_space) = 0;
  virtual std::optional<Table> FindTable(const TableName& name) = 0;
  // Throws kAlreadyExists.
  virtual Table CreateTable(const TableName& name, TableDefinition definition) = 0;
  // Also deletes the files, if they are in this catalog's own warehouse. Another server is asked to delete
  // them only with `purge`.
  virtual void DropTable(const Table& table, bool purge) = 0;

  // Keeps its files where they are. Throws kAlreadyExists.
  virtual void RenameTable(const Table& table, const TableName& name) = 0;

  // Applies `update` if the table is still at `base`, and returns nothing if it is not. After an exception
  // the outcome is unknown: keep every file and load the table again.
  virtual std::optional<Table> Commit(const Table& base, const TableUpdate& update) = 0;

  // Whether each look at a table is a request to another server.
  virtual bool is_remote() const { return false; }
  // Whether other servers may be writing its tables.
  virtual bool is_shared() const { return is_remote(); }

  // Called after each Update(). Set it before the catalog is used.
  std::function<void(const Table&)> on_commit;

  // The newest version of the same table. Throws kNotFound if it was dropped, even if its name is in use
  // again.
  Table Reload(const Table& table);
  // Commits what `plan` makes of the newest version, asking again after each conflict. This process's
  // writers take turns, so that a slow one is not beaten for ever.
  Table Update(const Table& table, const std::function<TableUpdate(const Table& head)>& plan);

 private:
  std::mutex turns_mutex_;
  std::map<std::string, std::weak_ptr<std::recursive_mutex>> turns_;  // By the table's uuid.
};

// How many of this process's commits have lost to another writer's, and were planned again.
int64_t CommitConflicts();

// The layout that PyIceberg's SqlCatalog and Java's JdbcCatalog share.
std::unique_ptr<Catalog> NewSqlCatalog(const std::string& name, const std::string& database,
                                       const std::string& warehouse, std::shared_ptr<FileIo> io);

// `settings` have Iceberg's names, such as uri and credential. It does not wait for the network.
std::unique_ptr<Catalog> NewRestCatalog(const Properties& settings);
const std::vector<std::string>& RestSettingNames();

}  // namespace lakepipe::iceberg

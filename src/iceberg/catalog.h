#pragma once

#include <memory>

#include "iceberg/file_io.h"
#include "iceberg/metadata.h"

namespace lakepipe::iceberg {

struct TableName {
  std::string schema;
  std::string name;

  std::string ToString() const { return schema + "." + name; }
  auto operator<=>(const TableName&) const = default;
};

// A table as it was when loaded.
struct Table {
  TableName name;
  std::string metadata_file;
  std::shared_ptr<const TableMetadata> metadata;
  FileIo* io = nullptr;
};

// Names tables, and swaps their metadata atomically. Thread-safe.
class Catalog {
 public:
  virtual ~Catalog() = default;

  virtual std::vector<std::string> ListNamespaces() = 0;
  // False when it exists already.
  virtual bool CreateNamespace(const std::string& name) = 0;
  virtual void DropNamespace(const std::string& name) = 0;

  virtual std::vector<std::string> ListTables(const std::string& name_space) = 0;
  virtual std::optional<Table> FindTable(const TableName& name) = 0;
  // Throws kAlreadyExists.
  virtual Table CreateTable(const TableName& name, TableDefinition definition) = 0;
  // Also deletes the files, if they are in this catalog's own warehouse.
  virtual void DropTable(const Table& table) = 0;

  // Applies `update` if the table is still at `base`, and returns nothing if it is not. After an exception
  // the outcome is unknown: keep every file and load the table again.
  virtual std::optional<Table> Commit(const Table& base, const TableUpdate& update) = 0;

  // The newest version of the same table. Throws kNotFound if it was dropped, even if its name is in use
  // again.
  Table Reload(const Table& table);
  // Commits what `plan` makes of the newest version, asking again after each conflict.
  Table Update(const Table& table, const std::function<TableUpdate(const Table& head)>& plan);
};

// The layout that PyIceberg's SqlCatalog and Java's JdbcCatalog share. `io` must outlive the catalog.
std::unique_ptr<Catalog> NewSqlCatalog(const std::string& name, const std::string& database_path,
                                       const std::string& warehouse, FileIo& io);

}  // namespace lakepipe::iceberg

#pragma once

#include <memory>
#include <string>

// A table's name, and a handle on one version of it. Both are values, cheap to copy.
namespace lakepipe::iceberg {

struct TableName {
  std::string schema;
  std::string name;
  std::string catalog;  // Empty for the built-in one. One that has no name of its own starts with "@".

  bool has_catalog_name() const { return !catalog.empty() && catalog[0] != '@'; }
  std::string ToString() const { return (has_catalog_name() ? catalog + "." : "") + schema + "." + name; }
  auto operator<=>(const TableName&) const = default;
};

class Catalog;
class FileIo;
class TableMetadata;

// A table as it was when loaded.
struct Table {
  TableName name;
  std::string metadata_file;
  std::shared_ptr<const TableMetadata> metadata;
  std::shared_ptr<FileIo> io;
  Catalog* catalog = nullptr;
};

struct TableUpdate;
// The table as it would be after the update. Nothing is stored.
Table WithUpdate(Table table, const TableUpdate& update);

}  // namespace lakepipe::iceberg

#pragma once

#include "iceberg/catalog/catalog.h"
#include "sql/ast.h"
#include "store/definitions.h"
#include "store/names.h"

namespace lakepipe::planning {

// Where the built-in catalog is, and its files.
struct BuiltInCatalog {
  std::string database;   // A SQLite file, or PostgreSQL's URL.
  std::string warehouse;  // A URI.
  iceberg::Properties s3;
};

// Finds the catalog that a table's name points to. Each lasts as long as the server, since tables refer to
// them. Thread-safe.
class Catalogs {
 public:
  Catalogs(BuiltInCatalog built_in, store::Definitions& definitions,
           std::function<void(const iceberg::Table&)> on_commit);

  iceberg::Catalog& built_in() { return built_in_; }
  // Throws kNotFound.
  iceberg::Catalog& Of(const store::ObjectName& name);
  // With a uri, a REST catalog. Otherwise the built-in one, with these settings for its files.
  iceberg::Catalog& With(const iceberg::Properties& settings);

 private:
  BuiltInCatalog server_;
  store::Definitions& definitions_;
  std::function<void(const iceberg::Table&)> on_commit_;
  std::mutex mutex_;
  std::map<iceberg::Properties, std::unique_ptr<iceberg::Catalog>> instances_;
  iceberg::Catalog& built_in_;
};

// Whether a sink's option belongs to its catalog or its storage.
bool IsCatalogOption(std::string_view key);
// Takes options under Iceberg's names or a sink's, and gives them under Iceberg's. Throws kInvalid.
iceberg::Properties CatalogSettings(const sql::Options& options);
iceberg::Properties SinkCatalogSettings(const store::Connector& sink);

}  // namespace lakepipe::planning

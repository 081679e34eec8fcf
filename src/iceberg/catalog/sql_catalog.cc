#include <algorithm>

#include "base/cancellation.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "db/database.h"
#include "iceberg/catalog/catalog.h"
#include "iceberg/catalog/commit_turns.h"
#include "iceberg/catalog/table_folder.h"

namespace lakepipe::iceberg {
namespace {

constexpr const char* kDeleteOldMetadata = "write.metadata.delete-after-commit.enabled";
constexpr std::string_view kUnlessItExists = "ON CONFLICT DO NOTHING";
// Whoever has the turn may be stuck on its storage.
constexpr Millis kLongestWaitForTurn{15'000};
constexpr int64_t kLongestTurnPollMillis = 80;

Strings FirstColumn(const std::vector<Row>& rows) {
  Strings values;
  for (const Row& row : rows) values.push_back(std::get<std::string>(row[0]));
  // Here, since each database has its own idea of order.
  std::ranges::sort(values);
  return values;
}

int64_t VersionOf(std::string_view metadata_file) {
  const std::string_view name = metadata_file.substr(metadata_file.rfind('/') + 1);
  return ParseInteger(name.substr(0, name.find('-'))).value_or(0);
}

class SqlCatalog final : public Catalog, public CommitTurns {
 public:
  SqlCatalog(std::string name, const std::string& database, std::string warehouse, std::shared_ptr<FileIo> io)
      : name_(std::move(name)), warehouse_(std::move(warehouse)), io_(std::move(io)), database_(database) {
    std::string tables = R"(
        CREATE TABLE IF NOT EXISTS iceberg_tables (
          catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL,
          table_name VARCHAR(255) NOT NULL, metadata_location VARCHAR(1000),
          previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
          PRIMARY KEY (catalog_name, table_namespace, table_name));
        CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
          catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL,
          property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000),
          PRIMARY KEY (catalog_name, namespace, property_key));)";
    // They belong in the schema where other engines look, one of which may have made them without the type.
    if (database_.is_shared())
      tables = "SET LOCAL search_path TO DEFAULT;" + tables +
               "ALTER TABLE iceberg_tables ADD COLUMN IF NOT EXISTS iceberg_type VARCHAR(5)";
    database_.Migrate("catalog", {tables});
    if (database_.is_shared()) turns_.emplace(database);
  }

  std::shared_ptr<void> AwaitTurn(const std::string& table_uuid) override {
    if (!turns_) return nullptr;
    const auto lock =
        std::make_shared<Database::Lock>(*turns_, "commit to " + table_uuid, Database::Lock::kEfficiency);
    for (const Deadline deadline(kLongestWaitForTurn); !lock->try_lock();) {
      if (deadline.passed()) return nullptr;
      Cancellation::Check();
      std::this_thread::sleep_for(Millis(1 + NewPositiveId() % kLongestTurnPollMillis));
    }
    return {nullptr, [lock](void*) { lock->unlock(); }};
  }

  bool is_shared() const override { return database_.is_shared(); }

  Strings ListNamespaces() override {
    return FirstColumn(
        database_.Query("SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = ?1 "
                        "UNION SELECT table_namespace FROM iceberg_tables WHERE catalog_name = ?1",
                        {name_}));
  }

  bool CreateNamespace(const std::string& name) override {
    return !std::ranges::contains(ListNamespaces(), name) &&
           Change("INSERT INTO iceberg_namespace_properties SELECT ?, ?, 'exists', 'true' WHERE true",
                  {name_, name}, kUnlessItExists);
  }

  void DropNamespace(const std::string& name) override {
    Change("DELETE FROM iceberg_namespace_properties WHERE catalog_name = ? AND namespace = ?",
           {name_, name});
  }

  Strings ListTables(const std::string& name_space) override {
    return FirstColumn(database_.Query(
        "SELECT table_name FROM iceberg_tables WHERE catalog_name = ? AND table_namespace = ? "
        "AND coalesce(iceberg_type, '') <> 'VIEW'",
        {name_, name_space}));
  }

  std::optional<Table> FindTable(const TableName& name) override {
    const Strings files = FirstColumn(database_.Query(
        "SELECT metadata_location FROM iceberg_tables WHERE catalog_name = ? AND table_namespace = ? "
        "AND table_name = ? AND coalesce(iceberg_type, '') <> 'VIEW'",
        {name_, name.schema, name.name}));
    if (files.empty()) return std::nullopt;
    if (auto cached = Cached(name, files[0])) return cached;
    // All flows of a table ask at once when the server starts, and each would parse a copy.
    const std::scoped_lock reading(read_mutexes_[std::hash<std::string>()(files[0]) % read_mutexes_.size()]);
    if (auto cached = Cached(name, files[0])) return cached;
    return Remember(name, files[0], TableMetadata::Parse(io_->Read(files[0])));
  }

  Table CreateTable(const TableName& name, TableDefinition definition) override {
    definition.properties.try_emplace(kDeleteOldMetadata, "true");
    definition.properties.try_emplace("write.parquet.compression-codec", "zstd");
    const std::string uuid = NewUuid();
    const std::string location = TableFolder(warehouse_, name, uuid);
    TableMetadata metadata = TableMetadata::Create(definition, uuid, location);
    const std::string file = WriteMetadata(metadata, 0);
    if (!Change("INSERT INTO iceberg_tables SELECT ?, ?, ?, ?, NULL, 'TABLE' WHERE true",
                {name_, name.schema, name.name, file}, kUnlessItExists)) {
      io_->DiscardFolder(location);
      throw Error(kAlreadyExists, "table {} already exists", name.ToString());
    }
    return Remember(name, file, std::move(metadata));
  }

  void DropTable(const Table& table, bool) override {
    Change("DELETE FROM iceberg_tables WHERE catalog_name = ? AND table_namespace = ? AND table_name = ?",
           {name_, table.name.schema, table.name.name});
    const TableMetadata& metadata = *table.metadata;
    if (metadata.location().starts_with(warehouse_) && metadata.location().ends_with(metadata.uuid()) &&
        EqualsIgnoreCase(metadata.Property("gc.enabled", "true"), "true")) {
      io_->DiscardFolder(metadata.location());
    }
    const std::scoped_lock lock(cache_mutex_);
    cache_.erase(table.name);
  }

  void RenameTable(const Table& table, const TableName& name) override {
    if (FindTable(name)) throw Error(kAlreadyExists, "table {} already exists", name.ToString());
    Change(
        "UPDATE iceberg_tables SET table_namespace = ?, table_name = ? "
        "WHERE catalog_name = ? AND table_namespace = ? AND table_name = ?",
        {name.schema, name.name, name_, table.name.schema, table.name.name});
    const std::scoped_lock lock(cache_mutex_);
    cache_.erase(table.name);
  }

  std::optional<Table> Commit(const Table& base, const TableUpdate& update) override {
    TableMetadata next = base.metadata->Apply(update, base.metadata_file);
    const std::string file = WriteMetadata(next, VersionOf(base.metadata_file) + 1);
    if (!Change(
            "UPDATE iceberg_tables SET metadata_location = ?1, previous_metadata_location = ?2 "
            "WHERE catalog_name = ?3 AND table_namespace = ?4 AND table_name = ?5 AND metadata_location = ?2",
            {file, base.metadata_file, name_, base.name.schema, base.name.name})) {
      io_->Discard(file);
      return std::nullopt;
    }
    if (EqualsIgnoreCase(next.Property(kDeleteOldMetadata), "true")) {
      const std::string oldest_kept = next.PreviousFiles().front();
      for (const std::string& old : base.metadata->PreviousFiles()) {
        if (old == oldest_kept) break;
        io_->Discard(old);
      }
    }
    return Remember(base.name, file, std::move(next));
  }

 private:
  // Whether it changed a row. `sql` ends with a condition, and `tail` follows that. A node that freezes
  // loses its locks, and another may then repeat its statement, so the change counts only while they hold.
  bool Change(const std::string& sql, const Row& parameters, std::string_view tail = "") {
    while (const std::optional<double> until = Database::Lock::RequireHeld()) {
      const std::string in_time = fmt::format("date_part('epoch', clock_timestamp()) < {:.3f}", *until);
      if (database_.Execute(fmt::format("{} AND {} {}", sql, in_time, tail), parameters) > 0) return true;
      if (!database_.Query("SELECT 1 WHERE " + in_time).empty()) return false;
    }
    return database_.Execute(fmt::format("{} {}", sql, tail), parameters) > 0;
  }

  std::string WriteMetadata(const TableMetadata& metadata, int64_t version) {
    std::string file =
        fmt::format("{}/{:05}-{}.metadata.json", metadata.metadata_location(), version, NewUuid());
    io_->Write(file, metadata.Serialize());
    return file;
  }

  std::optional<Table> Cached(const TableName& name, const std::string& file) {
    const std::scoped_lock lock(cache_mutex_);
    const auto cached = cache_.find(name);
    return cached != cache_.end() && cached->second.metadata_file == file ? std::optional(cached->second)
                                                                          : std::nullopt;
  }

  Table Remember(const TableName& name, const std::string& file, TableMetadata metadata) {
    const Table table{name, file, std::make_shared<const TableMetadata>(std::move(metadata)), io_, this};
    const std::scoped_lock lock(cache_mutex_);
    return cache_[name] = table;
  }

  std::string name_;
  std::string warehouse_;
  std::shared_ptr<FileIo> io_;
  Database database_;
  // A connection of its own, since a slow commit loses the one that holds its lock.
  std::optional<Database> turns_;
  std::array<std::mutex, 64> read_mutexes_;
  std::mutex cache_mutex_;
  std::map<TableName, Table> cache_;
};

}  // namespace

std::unique_ptr<Catalog> NewSqlCatalog(const std::string& name, const std::string& database,
                                       const std::string& warehouse, std::shared_ptr<FileIo> io) {
  return std::make_unique<SqlCatalog>(name, database, warehouse, std::move(io));
}

}  // namespace lakepipe::iceberg

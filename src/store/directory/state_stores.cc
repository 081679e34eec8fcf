#include "store/directory/state_stores.h"

#include <filesystem>
#include <span>

#include "iceberg/catalog/catalog.h"
#include "query/compile.h"
#include "store/jobs.h"
#include "store/state.h"
#include "store/stored_definition.h"

namespace lakepipe::store {
namespace {

constexpr size_t kRowsPerInsert = 200;

const std::string kOwnCatalog = fmt::format("catalog_name = '{}'", query::kWorkspace);

// One side of every copy is SQLite.
Strings ColumnsOf(Database& from, Database& to, const std::string& table) {
  Strings columns;
  for (const Row& row :
       (from.is_shared() ? to : from).Query("SELECT name FROM pragma_table_info(?)", {table}))
    columns.push_back(std::get<std::string>(row[0]));
  return columns;
}

void Insert(Database& to, const std::string& table, const Strings& columns, std::span<const Row> rows) {
  const std::string marks = "(" + Join(Strings(columns.size(), "?")) + ")";
  while (!rows.empty()) {
    const size_t count = std::min(rows.size(), kRowsPerInsert);
    Row cells;
    for (const Row& row : rows.first(count)) cells.insert(cells.end(), row.begin(), row.end());
    to.Execute(
        fmt::format("INSERT INTO {} ({}) VALUES {}", table, Join(columns), Join(Strings(count, marks))),
        cells);
    rows = rows.subspan(count);
  }
}

void CopyRows(Database& from, Database& to, const std::string& table, const std::string& condition = "true") {
  const Strings columns = ColumnsOf(from, to, table);
  Insert(to, table, columns,
         from.Query(fmt::format("SELECT {} FROM {} WHERE {}", Join(columns), table, condition)));
}

// For a table that may be large. `key` is unique, and greater than `last` in every row.
void CopyPages(Database& from, Database& to, const std::string& table, const std::string& key, Cell last) {
  const Strings columns = ColumnsOf(from, to, table);
  const size_t key_column = std::ranges::find(columns, key) - columns.begin();
  const std::string select = fmt::format("SELECT {0} FROM {1} WHERE {2} > ? ORDER BY {2} LIMIT {3}",
                                         Join(columns), table, key, kRowsPerInsert);
  for (std::vector<Row> rows; !(rows = from.Query(select, {last})).empty(); last = rows.back()[key_column])
    Insert(to, table, columns, rows);
}

std::string BodyFor(const StoredDefinition& definition, bool is_shared) {
  return is_shared ? definition.SharedBody() : definition.Text();
}

void CopyState(Database& from, Database& to, StateStores::Secrets secrets) {
  std::vector<Row> rows;
  for (StoredDefinition& definition : ReadDefinitions(from)) {
    if (secrets == StateStores::Secrets::kAsTheTargetKeepsThem)
      definition.body = BodyFor(definition, to.is_shared());
    rows.push_back(definition.ToRow());
  }
  Insert(to, "definitions", {"kind", "schema_name", "name", "body", "id"}, rows);
  CopyPages(from, to, "receipts", "id", "");
  CopyRows(from, to, "sessions");
}

std::string PartOf(const std::string& location, const char* file) {
  return IsPostgresUrl(location) ? location : location + file;
}

}  // namespace

std::vector<StoredTable> StoredTables(Database& catalog) {
  std::vector<StoredTable> tables;
  for (const Row& row :
       catalog.Query("SELECT table_namespace, table_name, metadata_location FROM iceberg_tables WHERE " +
                     kOwnCatalog + " ORDER BY 1, 2")) {
    const auto text = [&](size_t column) { return std::get<std::string>(row[column]); };
    tables.push_back({{text(0), text(1)}, text(2)});
  }
  return tables;
}

StateStores::StateStores(std::string location, std::shared_ptr<Database> state)
    : location_(std::move(location)), state_(std::move(state)) {
  if (state_->is_shared()) return;
  jobs_ = std::make_unique<Database>(location_ + "/jobs.db", Database::Durability::kSurvivesCrashOfProcess);
  catalog_ = std::make_unique<Database>(location_ + "/catalog.db");
}

StateStores StateStores::Create(const std::string& location) {
  StateStores stores(location, std::make_shared<StateDatabase>(PartOf(location, "/state.db")));
  const JobHistory history(PartOf(location, "/jobs.db"));
  iceberg::NewSqlCatalog(std::string(query::kWorkspace), PartOf(location, "/catalog.db"), "", nullptr);
  return stores;
}

StateStores StateStores::Open(const std::string& location) {
  if (IsPostgresUrl(location)) {
    if (Database(location)
            .Query("SELECT 1 WHERE to_regclass('lakepipe_state.definitions') IS NOT NULL")
            .empty())
      throw Error(kNotFound, "{} holds no lakepipe state", DescribePostgres(location))
          .Hint("Pass the nodes' --state");
  } else if (!std::ranges::all_of(
                 kFiles, [&](const char* file) { return std::filesystem::exists(location + file); })) {
    throw Error(kNotFound, "{} is no server's data directory", location).Hint("Pass the server's --data-dir");
  }
  return {location, std::make_shared<Database>(PartOf(location, "/state.db"))};
}

void StateStores::RequireUnused(std::string_view described) {
  if (state().Query("SELECT 1 FROM definitions LIMIT 1").empty() && StoredTables(catalog()).empty()) return;
  throw Error(kAlreadyExists, "{} already holds a lakepipe state", described)
      .Hint("Give a new database, before any node has started on it");
}

void StateStores::RequireKeysFor(const std::string& other) {
  state().Transaction([&] {
    for (const StoredDefinition& definition : ReadDefinitions(state()))
      BodyFor(definition, IsPostgresUrl(other));
  });
}

void StateStores::CopyCatalog(StateStores& target) {
  for (const char* table : {"iceberg_tables", "iceberg_namespace_properties"})
    CopyRows(catalog(), target.catalog(), table, kOwnCatalog);
}

void StateStores::CopyInto(StateStores& target, Secrets secrets) {
  target.state().Transaction([&] {
    if (state().is_shared()) {
      state().Transaction([&] {
        state().Execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
        CopyCatalog(target);
        CopyState(state(), target.state(), secrets);
      });
    } else {
      // The files share no transaction. So the state is held still while the catalog is read, and a reader
      // that began just then copies it at leisure.
      Database reader(location_ + "/state.db");
      state().Transaction([&] {
        reader.Execute("BEGIN");
        reader.Query("SELECT count(*) FROM definitions");
        CopyCatalog(target);
      });
      CopyState(reader, target.state(), secrets);
    }
    CopyPages(jobs(), target.jobs(), "jobs", "number", int64_t{0});
    if (target.state().is_shared())
      target.state().Query("SELECT setval(pg_get_serial_sequence('jobs', 'number'), max(number)) FROM jobs");
  });
}

}  // namespace lakepipe::store

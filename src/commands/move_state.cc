#include "commands/move_state.h"

#include <filesystem>

#include "commands/data_directory.h"
#include "flow/dead_letters.h"
#include "query/compile.h"
#include "store/jobs.h"
#include "store/state.h"

namespace lakepipe::commands {
namespace {

constexpr int64_t kRowsPerInsert = 200;

void CopyRows(Database& from, Database& to, const std::string& table, const std::string& condition = "true") {
  Strings columns;
  for (const Row& row : from.Query("SELECT name FROM pragma_table_info(?)", {table}))
    columns.push_back(std::get<std::string>(row[0]));
  const std::string select =
      fmt::format("SELECT {}, rowid FROM {} WHERE {} AND rowid > ? ORDER BY rowid LIMIT ?", Join(columns),
                  table, condition);
  const std::string marks = "(" + Join(Strings(columns.size(), "?")) + ")";
  Cell last = INT64_MIN;
  for (std::vector<Row> rows; !(rows = from.Query(select, {last, kRowsPerInsert})).empty();
       last = rows.back().back()) {
    Row cells;
    for (const Row& row : rows) cells.insert(cells.end(), row.begin(), row.end() - 1);
    to.Execute(
        fmt::format("INSERT INTO {} ({}) VALUES {}", table, Join(columns), Join(Strings(rows.size(), marks))),
        cells);
  }
}

// Every server has this table, and its folder is named after its uuid. Empty if there is none.
std::string Identity(Database& catalog) {
  const auto rows = catalog.Query(
      "SELECT metadata_location FROM iceberg_tables WHERE catalog_name = ? AND table_namespace = ? AND "
      "table_name = ?",
      {std::string(query::kWorkspace), flow::DeadLetters::kTable.schema, flow::DeadLetters::kTable.name});
  const std::string file = rows.empty() ? "" : std::get<std::string>(rows[0][0]);
  return file.substr(0, file.rfind('/'));
}

// Opening each part brings its tables to this release's format.
void Upgrade(const std::string& jobs, const std::string& catalog) {
  const store::JobHistory history(jobs);
  iceberg::NewSqlCatalog(std::string(query::kWorkspace), catalog, "", nullptr);
}

}  // namespace

MovedState MoveState(const std::string& data_directory, const std::string& url) {
  const std::string server = DescribePostgres(url);
  if (!std::filesystem::exists(data_directory + "/state.db"))
    throw Error(kNotFound, "{} is no server's data directory", data_directory)
        .Hint("Pass the server's --data-dir");
  const DataDirectory directory(data_directory);
  Upgrade(directory.path() + "/jobs.db", directory.path() + "/catalog.db");
  store::State state(directory.path() + "/state.db");
  Database jobs(directory.path() + "/jobs.db");
  Database catalog(directory.path() + "/catalog.db");
  store::State shared(url);
  Upgrade(url, url);

  const std::string own = fmt::format("catalog_name = '{}'", query::kWorkspace);
  const std::string mark = directory.path() + DataDirectory::kMovedFile;
  const bool was_marked = std::filesystem::exists(mark);
  if (!was_marked || Identity(shared) != Identity(catalog)) {
    if (!shared
             .Query("SELECT 1 FROM definitions UNION ALL SELECT 1 FROM iceberg_tables WHERE " + own +
                    " LIMIT 1")
             .empty())
      throw Error(kAlreadyExists, "{} already holds a lakepipe state", server)
          .Hint("Move into a new database, before any node has started on it");
    const auto io = iceberg::NewLocalFileIo();
    if (was_marked && io->Read(mark) != server)
      throw Error(kInUse, "{} has been moved to {}", directory.path(), Excerpt(io->Read(mark), 300))
          .Hint("If that move failed, delete {}", mark);
    // First, since a copy whose answer is lost may have landed.
    io->Write(mark, server);
    shared.Transaction([&] {
      for (const char* table : {"definitions", "receipts", "sessions"}) CopyRows(state, shared, table);
      for (const char* table : {"iceberg_tables", "iceberg_namespace_properties"})
        CopyRows(catalog, shared, table, own);
      CopyRows(jobs, shared, "jobs");
      shared.Query("SELECT setval(pg_get_serial_sequence('jobs', 'number'), max(number)) FROM jobs");
    });
  }
  MovedState moved{std::get<int64_t>(state.Query("SELECT count(*) FROM definitions")[0][0])};
  for (const Row& row : catalog.Query(
           "SELECT table_namespace || '.' || table_name, metadata_location FROM iceberg_tables WHERE " + own +
           " ORDER BY 1")) {
    ++moved.tables;
    if (!iceberg::IsS3(std::get<std::string>(row[1])))
      moved.local_tables.push_back(std::get<std::string>(row[0]));
  }
  return moved;
}

}  // namespace lakepipe::commands

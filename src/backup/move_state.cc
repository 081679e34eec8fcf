#include "backup/move_state.h"

#include <filesystem>

#include "base/error.h"
#include "flow/letters/dead_letters.h"
#include "iceberg/io/object_uri.h"
#include "store/directory/data_directory.h"
#include "store/directory/directory_place.h"
#include "store/directory/state_stores.h"

namespace lakepipe::backup {
namespace {

// Every server has this table, and its folder is named after its uuid. Empty if there is none.
std::string Identity(Database& catalog) {
  for (const auto& [name, file] : store::StoredTables(catalog)) {
    if (name == flow::DeadLetters::kTable) return file.substr(0, file.rfind('/'));
  }
  return "";
}

}  // namespace

MovedState MoveState(const std::string& data_directory, const std::string& url) {
  const std::string server = DescribePostgres(url);
  if (!std::filesystem::exists(data_directory + "/state.db"))
    throw Error(kNotFound, "{} is no server's data directory", data_directory)
        .Hint("Pass the server's --data-dir");
  const store::DataDirectory directory(data_directory);
  store::RequireOwnPlace(directory.path());
  auto own = store::StateStores::Open(directory.path());
  auto shared = store::StateStores::Create(url);

  const std::string mark = directory.path() + store::DataDirectory::kMovedFile;
  const bool was_marked = std::filesystem::exists(mark);
  if (!was_marked || Identity(shared.catalog()) != Identity(own.catalog())) {
    shared.RequireUnused(server);
    const auto io = iceberg::NewLocalFileIo();
    if (was_marked && io->Read(mark) != server)
      throw Error(kInUse, "{} has been moved to {}", directory.path(), Excerpt(io->Read(mark), 300))
          .Hint("If that move failed, delete {}", mark);
    own.RequireKeysFor(url);
    // First, since a copy whose answer is lost may have landed.
    io->Write(mark, server);
    own.CopyInto(shared, store::StateStores::Secrets::kAsTheTargetKeepsThem);
  }
  MovedState moved{std::get<int64_t>(own.state().Query("SELECT count(*) FROM definitions")[0][0])};
  for (const auto& [name, file] : store::StoredTables(own.catalog())) {
    ++moved.tables;
    if (!iceberg::IsRemote(file)) moved.local_tables.push_back(name.ToString());
  }
  return moved;
}

}  // namespace lakepipe::backup

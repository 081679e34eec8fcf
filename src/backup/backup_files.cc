#include "backup/backup_files.h"

#include <cstdlib>
#include <filesystem>

#include "base/secrets/secrets.h"
#include "flow/letters/dead_letters.h"
#include "iceberg/io/object_uri.h"
#include "iceberg/io/table_files.h"
#include "iceberg/stores/storage.h"
#include "planning/core/catalogs.h"
#include "planning/core/warehouse.h"
#include "store/directory/directory_place.h"

namespace lakepipe::backup {
namespace {

namespace fs = std::filesystem;

std::string Parent(const std::string& uri) { return uri.substr(0, uri.rfind('/')); }

// The folder that a file shows to be a table's, a backup's or a data directory.
std::optional<std::string> FolderMarkedBy(const std::string& uri) {
  if (uri.ends_with(".metadata.json") && Parent(uri).ends_with("/metadata")) return Parent(Parent(uri));
  if (uri.ends_with(store::kBackupFile) || uri.ends_with(store::kUnfinishedFile) ||
      uri.ends_with("/state.db"))
    return Parent(uri);
  return std::nullopt;
}

}  // namespace

std::string FolderUri(const std::string& written) {
  if (written.empty() || written.contains("://")) return planning::CheckedWarehouse(written);
  // Unlike a warehouse, it may have any name, such as one with the time of day.
  const std::string path = fs::weakly_canonical(fs::absolute(written));
  return "file://" + path.substr(0, path.find_last_not_of('/') + 1);
}

std::string StateFolderOf(const std::string& backup) { return backup + "/state"; }

std::string PlaceInBackup(const std::string& backup, const std::string& uri) {
  const std::string path = iceberg::PlainPath(uri);
  return fmt::format("{}/files/{}{}", backup, iceberg::IsRemote(uri) ? iceberg::UsualScheme(uri) : "disk",
                     path.substr(path.find('/')));
}

void RequireEmpty(iceberg::FileIo& io, const std::string& folder) {
  if (io.List(folder).empty()) return;
  throw Error(kAlreadyExists, "{} is not empty",
              iceberg::IsRemote(folder) ? folder : iceberg::PlainPath(folder))
      .Hint("Give a new folder or prefix. Only if an attempt that was cut off left those files, delete them");
}

std::optional<std::string> SystemWarehouse(const iceberg::TableName& name, const std::string& location) {
  const std::string& system = flow::DeadLetters::kTable.schema;
  if (name.schema != system || !Parent(location).ends_with("/" + system)) return std::nullopt;
  return Parent(Parent(location));
}

Strings LooseFiles(iceberg::FileIo& io, const std::string& warehouse, const std::string& location) {
  const size_t prefix_bytes = iceberg::PlainPath(warehouse + "/").size() - 1;
  Strings files;
  std::set<std::string> taken;
  for (const iceberg::StoredFile& file : io.List(warehouse)) {
    const std::string& uri =
        files.emplace_back(warehouse + iceberg::PlainPath(file.uri).substr(prefix_bytes));
    if (auto folder = FolderMarkedBy(uri)) taken.insert(*std::move(folder));
  }
  // Its lists of garbage name the original's files.
  taken.insert({location + "/metadata", location + "/expired"});
  std::erase_if(files, [&](const std::string& uri) {
    for (std::string folder = Parent(uri); folder.size() >= warehouse.size(); folder = Parent(folder)) {
      if (folder == location) return false;
      if (taken.contains(folder)) return true;
    }
    return false;
  });
  return files;
}

TableStorage::TableStorage(Database& state, const iceberg::Properties& s3) : usual_(iceberg::NewFileIo(s3)) {
  for (const auto& sink : store::Definitions(state).List<store::Connector>()) {
    if (sink.is_source || sink.table.has_catalog_name()) continue;
    iceberg::Properties settings = planning::SinkCatalogSettings(sink);
    if (settings.empty() || settings.contains("uri")) continue;
    for (auto& [key, value] : settings) value = RevealSecret(key, value);
    settings.insert(s3.begin(), s3.end());
    of_sinks_[{sink.table.schema, sink.table.name}] = iceberg::NewFileIo(settings);
  }
}

iceberg::FileIo& TableStorage::Of(const iceberg::TableName& name) const {
  return of_sinks_.contains(name) ? *of_sinks_.at(name) : *usual_;
}

Copied Summarize(store::StateStores& stores) {
  Copied copied{std::get<int64_t>(stores.state().Query("SELECT count(*) FROM definitions")[0][0]),
                std::ssize(store::StoredTables(stores.catalog()))};
  store::Definitions definitions(stores.state());
  for (const auto& catalog : definitions.List<store::Catalog>())
    copied.rest_catalogs.push_back("catalog " + catalog.name.name);
  for (const auto& sink : definitions.List<store::Connector>()) {
    if (!sink.is_source && planning::SinkCatalogSettings(sink).contains("uri"))
      copied.rest_catalogs.push_back("sink " + sink.name.ToString());
  }
  return copied;
}

ScratchFolder::ScratchFolder() : path_(fs::temp_directory_path() / "lakepipe-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr)
    throw Error(kStorage, "cannot create {}: {}", path_, std::generic_category().message(errno))
        .Hint("Set TMPDIR to a folder that can be written");
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace lakepipe::backup

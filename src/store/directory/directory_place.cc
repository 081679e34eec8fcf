#include "store/directory/directory_place.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/io/object_uri.h"
#include "iceberg/io/table_files.h"
#include "store/directory/data_directory.h"
#include "store/directory/state_stores.h"

namespace lakepipe::store {
namespace {

namespace fs = std::filesystem;

constexpr int kFormatVersion = 1;
constexpr const char* kPlaceFile = "/place.json";

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

// A link or a second mount leads to the same files, which is as good.
bool IsSame(const fs::path& one, const fs::path& other) {
  std::error_code ignored;
  return fs::equivalent(one, other, ignored);
}

bool HasTable(Database& database, const std::string& name) {
  return !database.Query("SELECT 1 FROM sqlite_master WHERE name = ?", {name}).empty();
}

std::optional<std::string> RecordedPlace(const std::string& directory) {
  const std::string file = directory + kPlaceFile;
  if (!Exists(file)) return std::nullopt;
  Json json = Json::parse(iceberg::NewLocalFileIo()->Read(file), nullptr, false);
  if (!json.is_object() || json["version"] != kFormatVersion || !json["path"].is_string())
    throw Error(kCorrupt, "{} is damaged, or a newer release wrote it", file)
        .Hint("Run that release. If the directory has not been copied or moved, you can delete the file");
  return json["path"].get<std::string>();
}

void WritePlace(const std::string& directory) {
  if (!IsUtf8(directory))
    throw Error(kInvalid, "the data directory's path is not UTF-8").Hint("Choose another");
  const std::string file = directory + kPlaceFile;
  iceberg::NewLocalFileIo()->Write(file + ".new",
                                   Json{{"version", kFormatVersion}, {"path", directory}}.dump());
  fs::rename(file + ".new", file);
}

// The start of a table's path, if the rest of it is found in the directory.
std::optional<std::string> PlaceOfTable(const std::string& directory, const std::string& metadata_file) {
  if (iceberg::IsRemote(metadata_file)) return std::nullopt;
  const std::string folder = fs::path(iceberg::PlainPath(metadata_file)).parent_path().parent_path();
  // The rest has at least the folders of the schema and the table.
  for (size_t cut = 0; cut < folder.rfind('/'); cut = folder.find('/', cut + 1)) {
    std::string place = folder.substr(0, cut);
    const std::string here = directory + folder.substr(cut);
    const bool is_linked_warehouse = IsSame(here, folder) && !Exists(place + "/catalog.db");
    if (Exists(here + "/metadata") && !is_linked_warehouse) return place;
  }
  return std::nullopt;
}

// A server makes catalog.db before its first definition. Only a copy of that file can be younger.
bool IsYoungerThanItsContents(const std::string& directory) {
  struct statx facts{};
  if (!Exists(directory + "/state.db") ||
      statx(AT_FDCWD, (directory + "/catalog.db").c_str(), 0, STATX_BTIME, &facts) != 0 ||
      (facts.stx_mask & STATX_BTIME) == 0)
    return false;
  const int64_t born_ms = facts.stx_btime.tv_sec * 1000 + facts.stx_btime.tv_nsec / 1'000'000;
  Database state(directory + "/state.db");
  return HasTable(state, "definitions") &&
         !state.Query("SELECT 1 FROM definitions WHERE json_extract(body, '$.created_ms') < ?", {born_ms})
              .empty();
}

// Where the directory was made, if that is not here. Empty if only that much is known.
std::optional<std::string> FormerPlace(const std::string& directory) {
  if (auto recorded = RecordedPlace(directory)) return IsSame(*recorded, directory) ? std::nullopt : recorded;
  // Release 0.1.0 noted no place.
  const std::set<std::string> places = PlacesInTables(directory);
  for (const std::string& place : places) {
    if (!IsSame(place, directory)) return place;
  }
  return places.empty() && IsYoungerThanItsContents(directory) ? std::optional<std::string>("")
                                                               : std::nullopt;
}

std::string RestoreCommand(const std::string& directory) {
  return fmt::format("lakepipe restore --from {} --data-dir NEW_DIRECTORY", directory);
}

}  // namespace

std::set<std::string> PlacesInTables(const std::string& directory) {
  if (!Exists(directory + "/catalog.db")) return {};
  Database catalog(directory + "/catalog.db");
  if (!HasTable(catalog, "iceberg_tables")) return {};
  std::set<std::string> places;
  for (const StoredTable& table : StoredTables(catalog)) {
    if (auto place = PlaceOfTable(directory, table.metadata_file)) places.insert(*std::move(place));
  }
  return places;
}

void RequireOwnPlace(const std::string& directory) {
  if (Exists(directory + kUnfinishedFile))
    throw Error(kInvalid, "{} holds a backup or a restore that has not finished", directory)
        .Hint("If that has failed, delete the folder and run it again");
  if (Exists(directory + kBackupFile))
    throw Error(kInvalid, "{} is a backup, not a data directory", directory)
        .Hint("Run: {}", RestoreCommand(directory));
  const auto former = FormerPlace(directory);
  if (!former) return;
  std::string hint = "For a server with files of its own, run: " + RestoreCommand(directory);
  if (PlacesInTables(directory).empty()) {
    hint +=
        ". If the original is gone for good, keep its tables with: lakepipe adopt --data-dir " + directory;
  } else {
    hint += ". Or move it back";
  }
  throw Error(kInvalid,
              "the data directory {} was copied or moved{}, and a server on it would change and delete the "
              "original's files",
              directory, former->empty() ? "" : " from " + *former)
      .Hint("{}", hint);
}

void RefuseMigrated(const std::string& directory) {
  const std::string mark = directory + DataDirectory::kMovedFile;
  if (!Exists(mark)) return;
  throw Error(kInUse,
              "the state in {} has moved to PostgreSQL, and using it here would damage the cluster's tables",
              directory)
      .Hint("Pass --state. If lakepipe migrate failed, run it again, or give up the move by deleting {}",
            mark);
}

void RecordPlace(const std::string& directory) {
  if (!Exists(directory + kPlaceFile)) WritePlace(directory);
}

void AdoptPlace(const std::string& directory) {
  StateStores::Open(directory);
  const DataDirectory held(directory);
  const auto former = FormerPlace(held.path());
  if (!former) return;
  if (!PlacesInTables(held.path()).empty())
    throw Error(kInvalid, "{} holds tables, which name their files by its old path", held.path())
        .Hint("Run: {}", RestoreCommand(held.path()));
  if (!former->empty() && Exists(*former + "/catalog.db"))
    throw Error(kInUse, "the original is still in {}, and two servers would delete each other's files",
                *former)
        .Hint("Delete it first, or run: {}", RestoreCommand(held.path()));
  WritePlace(held.path());
}

}  // namespace lakepipe::store

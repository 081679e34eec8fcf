#include <filesystem>

#include "backup/backup_files.h"
#include "base/error.h"
#include "base/ids.h"
#include "flow/letters/dead_letters.h"
#include "iceberg/catalog/table_folder.h"
#include "iceberg/io/object_uri.h"
#include "iceberg/io/table_files.h"
#include "iceberg/stores/storage.h"
#include "iceberg/upkeep/relocation.h"
#include "planning/core/warehouse.h"
#include "store/directory/data_directory.h"
#include "store/directory/directory_place.h"
#include "store/table_properties.h"

namespace lakepipe::backup {
namespace {

namespace fs = std::filesystem;

using Locate = std::function<std::string(const std::string& uri)>;

// Reads files by the paths that their tables give them, wherever they are now. It changes nothing.
class RedirectedIo final : public iceberg::FileIo {
 public:
  RedirectedIo(FileIo& io, Locate locate) : io_(io), locate_(std::move(locate)) {}

  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& uri) override {
    return io_.Open(locate_(uri));
  }
  std::vector<iceberg::StoredFile> List(const std::string& folder) override {
    const std::string place = locate_(folder);
    std::vector<iceberg::StoredFile> files = io_.List(place);
    for (iceberg::StoredFile& file : files)
      file.uri = folder + iceberg::PlainPath(file.uri).substr(iceberg::PlainPath(place).size());
    return files;
  }
  std::shared_ptr<arrow::io::OutputStream> Create(const std::string& uri) override {
    throw Error(kInternal, "{} is only to be read", uri);
  }
  void Discard(const std::string&) noexcept override {}
  void DiscardFolder(const std::string&) noexcept override {}

 private:
  FileIo& io_;
  Locate locate_;
};

// A backup or a data directory, with a copy of its state that may be changed.
class Source {
 public:
  Source(const std::string& written, const iceberg::Properties& s3)
      : folder_(FolderUri(written)), io_(iceberg::NewFileIo(s3)) {
    const std::string path = iceberg::PlainPath(folder_);
    if (!iceberg::IsRemote(folder_) && fs::exists(path + "/state.db") &&
        !fs::exists(path + store::kUnfinishedFile)) {
      OpenDirectory(path, s3);
    } else {
      OpenBackup(written);
    }
  }

  store::StateStores& stores() { return *stores_; }
  RedirectedIo FilesOf(const iceberg::TableName& table) const {
    return {storage_ ? storage_->Of(table) : *io_, locate_};
  }

 private:
  void OpenBackup(const std::string& written) {
    std::string text;
    try {
      text = io_->Read(folder_ + store::kBackupFile);
    } catch (const Error& error) {
      throw Error(kNotFound, "{} is neither a finished backup nor a data directory: {}", written,
                  error.message())
          .Hint("Pass what lakepipe backup had as --to");
    }
    Json label = Json::parse(text, nullptr, false);
    if (!label.is_object() || label["version"] != kBackupVersion)
      throw Error(kUnsupported, "the backup {} is damaged, or in a newer format", written)
          .Hint("Run the release that wrote it");
    for (const char* file : store::StateStores::kFiles)
      iceberg::CopyFile(*io_, StateFolderOf(folder_) + file, *io_, scratch_.path() + file);
    stores_ = store::StateStores::Create(scratch_.path());
    locate_ = [this](const std::string& uri) { return PlaceInBackup(folder_, uri); };
  }

  void OpenDirectory(const std::string& path, const iceberg::Properties& s3) {
    try {
      directory_.emplace(path);
    } catch (const Error& error) {
      if (error.code() != kInUse) throw;
      throw Error(error).Hint("Stop it, or take a backup of it with lakepipe backup and restore that");
    }
    store::RefuseMigrated(path);
    stores_ = store::StateStores::Create(scratch_.path());
    store::StateStores::Open(path).CopyInto(*stores_, store::StateStores::Secrets::kAsStored);
    storage_.emplace(stores_->state(), s3);
    locate_ = [path, places = store::PlacesInTables(path)](const std::string& uri) {
      const std::string old_path = iceberg::PlainPath(uri);
      for (const std::string& place : places) {
        if (!old_path.starts_with(place + "/")) continue;
        if (std::string here = path + old_path.substr(place.size()); fs::exists(here)) return here;
      }
      return uri;
    };
  }

  std::string folder_;
  std::shared_ptr<iceberg::FileIo> io_;
  ScratchFolder scratch_;
  std::optional<store::DataDirectory> directory_;
  std::optional<store::StateStores> stores_;
  std::optional<TableStorage> storage_;
  Locate locate_;
};

struct Move {
  store::StoredTable table;
  std::string old_folder;
  std::string new_folder;
};

std::vector<Move> PlanMoves(Source& source, const std::string& warehouse) {
  std::vector<Move> moves;
  for (const store::StoredTable& table : store::StoredTables(source.stores().catalog())) {
    const Json metadata =
        iceberg::ParseMetadataFile(table.metadata_file, source.FilesOf(table.name).Read(table.metadata_file));
    const std::string uuid = metadata.value("table-uuid", metadata.value("view-uuid", ""));
    moves.push_back(
        {table, iceberg::LocationOf(metadata), iceberg::TableFolder(warehouse, table.name, uuid)});
  }
  return moves;
}

void MoveTable(Source& source, const Move& move, const iceberg::Folders& shared, iceberg::FileIo& io) try {
  const iceberg::TableName& name = move.table.name;
  RedirectedIo files = source.FilesOf(name);
  iceberg::Relocation relocation{move.table.metadata_file, move.new_folder, shared};
  if (name == flow::DeadLetters::kTable) relocation.added_properties[store::kRestoreIdProperty] = NewUuid();
  source.stores().catalog().Execute(
      "UPDATE iceberg_tables SET metadata_location = ?, previous_metadata_location = NULL "
      "WHERE table_namespace = ? AND table_name = ?",
      {iceberg::Relocate(relocation, files, io), name.schema, name.name});
} catch (const Error& error) {
  throw Error(error.code(), "cannot restore table {}: {}", move.table.name.ToString(), error.message())
      .Hint("{}", error.hint());
}

// Removes what it has written if it fails.
void MoveTables(Source& source, const std::string& warehouse, iceberg::FileIo& io) {
  const std::vector<Move> moves = PlanMoves(source, warehouse);
  iceberg::Folders shared;
  std::set<std::string> loose;
  try {
    // First, so that a table's file among them is replaced by its rewritten form.
    for (const Move& move : moves) {
      const auto old_warehouse = SystemWarehouse(move.table.name, move.old_folder);
      if (!old_warehouse) continue;
      shared.insert({{move.old_folder, move.new_folder}, {*old_warehouse, warehouse}});
      RedirectedIo files = source.FilesOf(move.table.name);
      for (const std::string& uri : LooseFiles(files, *old_warehouse, move.old_folder)) {
        const auto [target, is_new] = loose.insert(iceberg::ReplaceFolders(uri, shared));
        if (is_new) iceberg::CopyFile(files, uri, io, *target);
      }
    }
    for (const Move& move : moves) MoveTable(source, move, shared, io);
  } catch (...) {
    for (const std::string& uri : loose) io.Discard(uri);
    for (const Move& move : moves) io.DiscardFolder(move.new_folder);
    throw;
  }
  // Other engines would create a schema's tables there.
  source.stores().catalog().Execute(
      "UPDATE iceberg_namespace_properties SET property_value = ? || '/' || namespace WHERE property_key = "
      "'location'",
      {warehouse});
}

void RestoreCluster(Source& source, const statements::ServiceSettings& server, iceberg::FileIo& io) {
  if (server.warehouse.empty())
    throw Error(kInvalid, "a cluster needs a warehouse for the restored tables")
        .Hint("Pass --warehouse s3://bucket/new-prefix");
  source.stores().RequireKeysFor(server.state);
  store::StateStores::Create(server.state).RequireUnused(DescribePostgres(server.state));
  const std::string warehouse = planning::CheckedWarehouse(server.warehouse);
  RequireEmpty(io, warehouse);
  MoveTables(source, warehouse, io);
  // A new connection, since copying may have taken hours.
  auto target = store::StateStores::Create(server.state);
  source.stores().CopyInto(target, store::StateStores::Secrets::kAsTheTargetKeepsThem);
}

void RestoreDirectory(Source& source, const statements::ServiceSettings& server, iceberg::FileIo& io) {
  source.stores().RequireKeysFor(server.data_directory);
  RequireEmpty(io, FolderUri(server.data_directory));
  if (!server.warehouse.empty()) RequireEmpty(io, planning::CheckedWarehouse(server.warehouse));
  const store::DataDirectory directory(server.data_directory);
  const std::string mark = directory.path() + store::kUnfinishedFile;
  io.Write(mark, "lakepipe restore");
  try {
    MoveTables(source,
               server.warehouse.empty() ? "file://" + directory.path() + "/warehouse"
                                        : planning::CheckedWarehouse(server.warehouse),
               io);
  } catch (...) {
    for (const std::string& file : {mark, directory.path() + "/lock"}) io.Discard(file);
    throw;
  }
  auto target = store::StateStores::Create(directory.path());
  source.stores().CopyInto(target, store::StateStores::Secrets::kAsTheTargetKeepsThem);
  store::RecordPlace(directory.path());
  fs::remove(mark);
}

}  // namespace

Copied Restore(const std::string& source, const statements::ServiceSettings& server) {
  Source opened(source, server.s3);
  const auto io = iceberg::NewFileIo(server.s3);
  server.state.empty() ? RestoreDirectory(opened, server, *io) : RestoreCluster(opened, server, *io);
  return Summarize(opened.stores());
}

}  // namespace lakepipe::backup

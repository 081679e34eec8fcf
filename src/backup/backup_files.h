#pragma once

#include "backup/backup.h"
#include "db/database.h"
#include "iceberg/io/file_io.h"
#include "iceberg/spec/metadata.h"
#include "store/directory/state_stores.h"

// What backing up and restoring share. A backup holds the state's SQLite files in state/, and the tables'
// files, unchanged, under their old paths in files/.
namespace lakepipe::backup {

inline constexpr int kBackupVersion = 1;

// The URI of a folder or a prefix in an object store, as a user wrote it.
std::string FolderUri(const std::string& written);
std::string StateFolderOf(const std::string& backup);
std::string PlaceInBackup(const std::string& backup, const std::string& uri);
// Throws kAlreadyExists if it holds any file.
void RequireEmpty(iceberg::FileIo& io, const std::string& folder);

// The warehouse of one of the server's own tables, such as system.dead_letters. Nothing for any other table.
std::optional<std::string> SystemWarehouse(const iceberg::TableName& name, const std::string& location);
// The files that positions may name although no snapshot does: those in such a table's folder, and those in
// its warehouse that are in no table's.
Strings LooseFiles(iceberg::FileIo& io, const std::string& warehouse, const std::string& location);

// Reaches a table with the server's settings for S3, or with those of the sink that has its own.
class TableStorage {
 public:
  TableStorage(Database& state, const iceberg::Properties& s3);

  iceberg::FileIo& Of(const iceberg::TableName& name) const;

 private:
  std::shared_ptr<iceberg::FileIo> usual_;
  std::map<iceberg::TableName, std::shared_ptr<iceberg::FileIo>> of_sinks_;
};

Copied Summarize(store::StateStores& stores);

// A private folder for SQLite, which cannot work in an object store. It goes with the object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace lakepipe::backup

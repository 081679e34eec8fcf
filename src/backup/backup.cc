#include <filesystem>

#include "backup/backup_files.h"
#include "base/clock.h"
#include "base/error.h"
#include "flow/letters/dead_letters.h"
#include "iceberg/io/object_uri.h"
#include "iceberg/io/table_files.h"
#include "iceberg/stores/storage.h"
#include "store/directory/directory_place.h"

namespace lakepipe::backup {
namespace {

namespace fs = std::filesystem;

constexpr int kBackupAttempts = 20;

std::set<std::string> FilesInPositions(const Json& metadata) {
  const auto shallow = [](int depth, Json::parse_event_t, const Json&) { return depth < limits::kJsonDepth; };
  std::set<std::string> uris;
  for (const auto& [key, text] : metadata.value("properties", Json::object_t())) {
    if (!key.starts_with("lakepipe.") || !text.is_string()) continue;
    const Json position = Json::parse(text.get<std::string>(), shallow, false);
    if (!position.is_object()) continue;
    for (const Json& value : position.flatten()) {
      if (value.is_string() && value.get_ref<const std::string&>().contains("://")) uris.insert(value);
    }
  }
  return uris;
}

// The server goes on deleting files that newer versions of its tables do not need. When one has gone, the
// copy starts again from a newer moment. A file never changes, so what is copied already is kept.
class Backup {
 public:
  Backup(store::StateStores& server, const iceberg::Properties& s3, iceberg::FileIo& io, std::string target)
      : server_(server), s3_(s3), io_(io), target_(std::move(target)) {}

  Copied Run() {
    for (attempt_ = 1;; ++attempt_) {
      const ScratchFolder scratch;
      const auto copied = TryOneMoment(scratch.path());
      if (!copied) continue;
      for (const auto& [place, bytes] : sizes_) {
        if (!needed_.contains(place)) io_.Discard(place);
      }
      for (const char* file : store::StateStores::kFiles)
        iceberg::CopyFile(io_, scratch.path() + file, io_, StateFolderOf(target_) + file);
      const Json label = {
          {"version", kBackupVersion}, {"release", LAKEPIPE_VERSION}, {"as_of_ms", moment_ms_}};
      io_.Write(target_ + store::kBackupFile, label.dump());
      return *copied;
    }
  }

 private:
  std::optional<Copied> TryOneMoment(const std::string& scratch) {
    auto stores = store::StateStores::Create(scratch);
    moment_ms_ = NowMillis();
    server_.CopyInto(stores, store::StateStores::Secrets::kAsStored);
    const TableStorage storage(stores.state(), s3_);
    const std::vector<store::StoredTable> tables = store::StoredTables(stores.catalog());
    needed_.clear();
    named_.clear();
    // What is replaced soonest comes first.
    for (const auto step : {&Backup::CopyMetadataFile, &Backup::CopyLooseFiles, &Backup::CopySnapshots}) {
      for (const store::StoredTable& table : tables) {
        try {
          (this->*step)(storage.Of(table.name), table);
        } catch (const Error& error) {
          const bool was_overtaken = error.code() == kStorage && HasChanged(table);
          if (was_overtaken && attempt_ < kBackupAttempts) return std::nullopt;
          throw Error(error.code(), "cannot back up table {}: {}", table.name.ToString(), error.message())
              .Hint("{}", was_overtaken ? "If its files expire faster than they are copied, pause its flows"
                                        : error.hint());
        }
      }
    }
    return Summarize(stores);
  }

  bool HasChanged(const store::StoredTable& table) {
    return !std::ranges::contains(store::StoredTables(server_.catalog()), table.metadata_file,
                                  &store::StoredTable::metadata_file);
  }

  // A file that was copied while it was being written has another size now.
  void Copy(iceberg::FileIo& from, const std::string& uri, int64_t bytes) {
    const std::string place = PlaceInBackup(target_, uri);
    if (!sizes_.contains(place) || sizes_[place] != bytes) {
      sizes_.erase(place);
      const int64_t copied = iceberg::CopyFile(from, uri, io_, place);
      sizes_[place] = copied;
      iceberg::RequireWhole(uri, copied, bytes);
    }
    needed_.insert(place);
  }

  std::string CopyAndRead(iceberg::FileIo& from, const std::string& uri) {
    const std::string place = PlaceInBackup(target_, uri);
    needed_.insert(place);
    if (sizes_.contains(place)) return io_.Read(place);
    std::string bytes = from.Read(uri);
    io_.Write(place, bytes);
    sizes_[place] = std::ssize(bytes);
    return bytes;
  }

  // False if the server has deleted it.
  bool CopyIfThere(iceberg::FileIo& from, const std::string& uri) try {
    if (!needed_.contains(PlaceInBackup(target_, uri))) Copy(from, uri, kUnknownSize);
    return true;
  } catch (const Error&) {
    if (from.Exists(uri)) throw;
    return false;
  }

  Json Metadata(iceberg::FileIo& from, const store::StoredTable& table) {
    return iceberg::ParseMetadataFile(table.metadata_file, CopyAndRead(from, table.metadata_file));
  }

  void CopyMetadataFile(iceberg::FileIo& from, const store::StoredTable& table) {
    named_.merge(FilesInPositions(Metadata(from, table)));
  }

  void CopyLooseFiles(iceberg::FileIo& from, const store::StoredTable& table) {
    if (table.name.schema != flow::DeadLetters::kTable.schema) return;
    const std::string location = iceberg::LocationOf(Metadata(from, table));
    const auto warehouse = SystemWarehouse(table.name, location);
    if (!warehouse) return;
    for (const std::string& uri : named_) {
      if (!uri.starts_with(*warehouse + "/") || CopyIfThere(from, uri)) continue;
      // Its rows may have reached the table only after our moment.
      if (missed_at_.try_emplace(uri, attempt_).first->second == attempt_ && HasChanged(table))
        throw Error(kStorage, "{} has gone", uri);
    }
    for (const std::string& uri : LooseFiles(from, *warehouse, location)) CopyIfThere(from, uri);
  }

  void CopySnapshots(iceberg::FileIo& from, const store::StoredTable& table) {
    iceberg::WalkTable(
        table.metadata_file, [&](const std::string& uri) { return CopyAndRead(from, uri); },
        [&](const std::string& uri, int64_t bytes) { Copy(from, uri, bytes); });
  }

  static constexpr int64_t kUnknownSize = -1;

  store::StateStores& server_;
  const iceberg::Properties& s3_;
  iceberg::FileIo& io_;
  std::string target_;
  int attempt_ = 0;
  int64_t moment_ms_ = 0;
  std::map<std::string, int64_t> sizes_;  // Of the files in the backup, by their place there.
  std::set<std::string> needed_;          // By the present attempt.
  std::set<std::string> named_;           // By its positions.
  std::map<std::string, int> missed_at_;  // The first attempt that did not find such a file.
};

// Definitions may hold passwords.
void CreatePrivately(const std::string& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw Error(kStorage, "cannot create {}: {}", folder, error.message());
  fs::permissions(folder, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove, error);
}

}  // namespace

Copied BackUp(const statements::ServiceSettings& server, const std::string& target) {
  auto stores = store::StateStores::Open(server.state.empty() ? server.data_directory : server.state);
  if (server.state.empty()) {
    const std::string directory = fs::canonical(server.data_directory);
    store::RefuseMigrated(directory);
    store::RequireOwnPlace(directory);
  }
  const std::string folder = FolderUri(target);
  const auto io = iceberg::NewFileIo(server.s3);
  RequireEmpty(*io, folder);
  if (!iceberg::IsRemote(folder)) CreatePrivately(iceberg::PlainPath(folder));
  io->Write(folder + store::kUnfinishedFile, "lakepipe backup");
  try {
    Copied copied = Backup(stores, server.s3, *io, folder).Run();
    io->Discard(folder + store::kUnfinishedFile);
    return copied;
  } catch (...) {
    for (const char* part : {"/files", "/state"}) io->DiscardFolder(folder + part);
    for (const char* file : {store::kBackupFile, store::kUnfinishedFile}) io->Discard(folder + file);
    throw;
  }
}

}  // namespace lakepipe::backup

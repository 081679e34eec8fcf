#pragma once

#include <span>
#include <unordered_map>

#include "iceberg/read/deletes.h"
#include "keys/index/run.h"
#include "keys/index/table_key.h"

namespace lakepipe::keys {

// A row, by the index of its file in some list.
struct Place {
  uint32_t file = 0;
  uint32_t position = 0;

  auto operator<=>(const Place&) const = default;
};

// What is indexed of a table.
struct Indexed {
  std::string signature;  // An index that was made under another is thrown away.
  iceberg::Schema columns;
  size_t stamp_bytes = 0;
  std::function<RowKeys(const arrow::RecordBatch&)> read;  // Rows whose hash is not set are left out.
  iceberg::SequenceNumber after{};                         // So are the files up to this one.

  static Indexed By(const TableKey& key, iceberg::SequenceNumber after = {});
};

// Finds the rows that have a key. Not thread-safe.
//
// It is a cache that learns only from the table: an entry says that a data file has a key at a position,
// which stays true for ever. It counts while the table has that file and no delete for that position. So a
// commit by anyone, a compaction and a rollback are all the same to it.
class KeyIndex {
 public:
  // It is kept in `folder`, which may be lost at any time. Sorting takes about `sort_bytes`.
  KeyIndex(std::string folder, int64_t sort_bytes) : folder_(std::move(folder)), sort_bytes_(sort_bytes) {}

  // Positions by the path of their file.
  using Deletions = std::map<std::string, iceberg::Positions>;

  // Brings it up to `head`. `deleted` spares reading delete files, if it is all that the files have lost
  // since the last call.
  void Follow(const iceberg::Table& head, const std::vector<iceberg::Manifest>& manifests,
              const Indexed& indexed, const Deletions* deleted = nullptr);
  // After kCorrupt. The next Follow() reads all keys again.
  void Clear();

  // These are as of the last Follow().
  const std::vector<iceberg::ScanFile>& files() const { return files_; }
  int64_t live_rows() const;
  int64_t bytes() const;
  // Differs after any change of the rows or their places.
  int64_t version() const { return version_; }

  struct Found {
    Place place;  // In files().
    std::string stamp;
  };

  // Good until the next Follow().
  class Lookup {
   public:
    explicit Lookup(const KeyIndex& index);
    // No hash may be below the one before. The result is good until the next call.
    std::span<const Found> Find(const Hash& hash);

   private:
    const KeyIndex& index_;
    std::vector<RunCursor> cursors_;
    std::vector<Found> found_;
  };

 private:
  // An entry is this, with the file's number, and then a stamp.
  struct Entry {
    Hash hash;
    Place place;
  };
  struct File {
    uint32_t number = 0;
    std::set<std::string> deletes;  // By id.
    iceberg::Positions deleted;
    uint32_t index = 0;  // In files_.
  };
  struct Layer {
    RunPointer run;
    std::set<uint32_t> files;  // By number.
  };

  size_t width() const { return sizeof(Entry) + stamp_bytes_; }
  // Null unless the entry counts.
  const File* LiveFile(const Entry& entry) const;
  void Update(const iceberg::Table& head, const Indexed& indexed, const Deletions* deleted);
  // Returns those that are still to be read.
  std::vector<const File*> TakeFiles(const iceberg::Table& head, const Deletions* deleted);
  std::vector<RunPointer> ReadKeys(const iceberg::Table& head, const Indexed& indexed,
                                   std::span<const File* const> files) const;
  void AddLayer(std::vector<RunPointer> runs, std::set<uint32_t> files);
  void Load();
  void Save() const;

  std::string folder_;
  int64_t sort_bytes_;
  std::string signature_;
  size_t stamp_bytes_ = 0;
  int schema_id_ = -1;
  iceberg::ScanPlanner planner_;
  std::vector<iceberg::ScanFile> files_;
  std::map<std::string, File> by_path_;
  std::unordered_map<uint32_t, const File*> by_number_;
  uint32_t next_number_ = 0;
  std::vector<Layer> layers_;  // Each is far smaller than the one before.
  int64_t version_ = 0;
};

// The rows that any kind of delete takes from the file.
iceberg::Positions DeletedRows(const iceberg::Table& table, const iceberg::ScanFile& file,
                               iceberg::DeleteLoader& loader);

}  // namespace lakepipe::keys

#pragma once

#include <unordered_set>

#include "iceberg/read/scan.h"

namespace lakepipe::iceberg {

// Reads delete files, and keeps those that the next data file may need too. Not thread-safe.
class DeleteLoader {
 public:
  // The keys of one file of equality deletes.
  using Keys = std::unordered_set<std::string>;

  explicit DeleteLoader(Table table) : table_(std::move(table)) {}

  Positions PositionsOf(const ScanFile& file);
  // By the ids of their fields. They are good until the next call of either.
  std::map<std::vector<int>, std::vector<const Keys*>> KeysOf(const ScanFile& file);

 private:
  struct Loaded {
    std::map<std::string, Positions> positions;  // By the data file.
    Keys keys;
    int64_t rows = 0;
  };

  void MakeRoomFor(const ScanFile& file);
  const Loaded& Load(const DataFile& deletes);

  Table table_;
  std::map<std::string, Loaded> loaded_;  // By the delete file's path.
};

// By the data file, from Parquet.
std::map<std::string, Positions> ReadPositionDeletes(FileIo& io, const DataFile& deletes);

// Adds the columns that hold these fields, even if they have been dropped.
void AddColumnsOf(const TableMetadata& table, const std::vector<int>& field_ids, Schema& schema);
// A partitioner reads values at any depth, which is just what a key needs.
Partitioner KeyFields(const Schema& schema, const std::vector<int>& field_ids);
std::string KeyOf(const Partitioner& fields, const arrow::RecordBatch& batch, int64_t row);

}  // namespace lakepipe::iceberg

#include "iceberg/read/deletes.h"

#include <arrow/array.h>

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "iceberg/io/deletion_vectors.h"
#include "iceberg/read/parquet_reader.h"
#include "iceberg/spec/metadata_columns.h"

namespace lakepipe::iceberg {
namespace {

constexpr int64_t kDeletesPerRead = 8192;

}  // namespace

std::map<std::string, Positions> ReadPositionDeletes(FileIo& io, const DataFile& deletes) {
  std::map<std::string, Positions> positions;
  auto last = positions.end();
  ParquetReader reader(io, deletes, {0, {kDeletedPathField, kDeletedPositionField}}, kDeletesPerRead);
  while (const auto batch = reader.Next()) {
    const auto paths = std::static_pointer_cast<arrow::StringArray>(batch->column(0));
    const auto* rows = batch->column_data(1)->GetValues<int64_t>(1);
    for (int64_t i = 0; i < batch->num_rows(); ++i) {
      if (last == positions.end() || last->first != paths->GetView(i))
        last = positions.try_emplace(paths->GetString(i)).first;
      last->second.Add(rows[i]);
    }
  }
  return positions;
}

void AddColumnsOf(const TableMetadata& table, const std::vector<int>& field_ids, Schema& schema) {
  for (const int id : field_ids) {
    if (FindField(schema.fields, id) != nullptr) continue;
    const Schema source = table.SchemaWith({id});
    std::vector<int> path;
    FindField(source.fields, id, path);
    schema.fields.push_back(source.fields[path[0]]);
  }
}

Partitioner KeyFields(const Schema& schema, const std::vector<int>& field_ids) {
  PartitionSpec spec;
  for (const int id : field_ids) spec.fields.push_back({id});
  return {schema, spec};
}

std::string KeyOf(const Partitioner& fields, const arrow::RecordBatch& batch, int64_t row) {
  PartitionValues values;
  fields.Compute(batch, row, values);
  std::string key;
  fields.AppendKey(values, key);
  return key;
}

void DeleteLoader::MakeRoomFor(const ScanFile& file) {
  int64_t rows = 0;
  for (const auto& [path, loaded] : loaded_) rows += loaded.rows;
  if (rows <= limits::kDeletedRows / 20) return;
  std::erase_if(loaded_, [&](const auto& entry) {
    return !std::ranges::contains(file.deletes, entry.first, &DataFile::path);
  });
}

const DeleteLoader::Loaded& DeleteLoader::Load(const DataFile& deletes) {
  if (loaded_.contains(deletes.path)) return loaded_[deletes.path];
  Loaded loaded{.rows = deletes.records};
  if (deletes.content == DataFile::kPositionDeletes) {
    loaded.positions = ReadPositionDeletes(*table_.io, deletes);
  } else {
    Schema schema;
    AddColumnsOf(*table_.metadata, deletes.equality_ids, schema);
    const Partitioner fields = KeyFields(schema, deletes.equality_ids);
    for (ParquetReader reader(*table_.io, deletes, schema, kDeletesPerRead);
         const auto batch = reader.Next();) {
      for (int64_t row = 0; row < batch->num_rows(); ++row) loaded.keys.insert(KeyOf(fields, *batch, row));
    }
  }
  return loaded_[deletes.path] = std::move(loaded);
}

Positions DeleteLoader::PositionsOf(const ScanFile& file) {
  MakeRoomFor(file);
  Positions all = file.also_deleted ? *file.also_deleted : Positions();
  for (const auto& deletes : file.deletes) {
    if (deletes->content != DataFile::kPositionDeletes) continue;
    if (deletes->is_vector()) {
      all |= ReadVector(*table_.io, *deletes);
    } else if (const auto& by_file = Load(*deletes).positions; by_file.contains(file.path)) {
      all |= by_file.at(file.path);
    }
    if (SoleTarget(*deletes)) loaded_.erase(deletes->path);
  }
  return all;
}

std::map<std::vector<int>, std::vector<const DeleteLoader::Keys*>> DeleteLoader::KeysOf(
    const ScanFile& file) {
  MakeRoomFor(file);
  std::map<std::vector<int>, std::vector<const Keys*>> keys;
  int64_t rows = 0;
  for (const auto& deletes : file.deletes) {
    if (deletes->content != DataFile::kEqualityDeletes) continue;
    if ((rows += deletes->records) > limits::kDeletedRows) {
      throw Error(kLimitExceeded, "more than {} deleted rows apply to one file of {}", limits::kDeletedRows,
                  table_.name.ToString())
          .Hint("Compact the table with the engine that deleted them");
    }
    keys[deletes->equality_ids].push_back(&Load(*deletes).keys);
  }
  return keys;
}

}  // namespace lakepipe::iceberg

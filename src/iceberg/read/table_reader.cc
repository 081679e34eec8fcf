#include "iceberg/read/table_reader.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <numeric>

#include "base/arrow/status.h"
#include "base/arrow/take.h"
#include "base/cancellation.h"
#include "base/limits.h"

namespace lakepipe::iceberg {
namespace {

const Schema kPositionDeletes = {
    0, {{2147483546, "file_path", TypeId::kString}, {2147483545, "pos", TypeId::kLong}}};

// A partitioner reads values at any depth, which is just what a key needs.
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

}  // namespace

TableReader::TableReader(Table table, std::vector<ScanFile> files, const std::vector<int>& columns,
                         int64_t batch_rows)
    : table_(std::move(table)), files_(std::move(files)), batch_rows_(batch_rows) {
  for (const int column : columns) projection_.fields.push_back(table_.metadata->schema().fields.at(column));
}

void TableReader::AddRoots(const std::vector<int>& field_ids, Schema& schema) const {
  for (const int id : field_ids) {
    std::vector<int> path;
    if (FindField(schema.fields, id, path) != nullptr) continue;
    const Schema source = table_.metadata->SchemaWith({id});
    FindField(source.fields, id, path);
    schema.fields.push_back(source.fields[path[0]]);
  }
}

const TableReader::Deleted& TableReader::Load(const DataFile& deletes) {
  if (loaded_.contains(deletes.path)) return loaded_[deletes.path];
  if ((loaded_rows_ += deletes.records) > limits::kDeletedRows) {
    throw Error(kLimitExceeded, "more than {} deleted rows apply to one file of {}", limits::kDeletedRows,
                table_.name.ToString())
        .Hint("Compact the table with the engine that deleted them");
  }
  Deleted deleted{.rows = deletes.records};
  Schema schema = deletes.content == DataFile::kPositionDeletes ? kPositionDeletes : Schema();
  AddRoots(deletes.equality_ids, schema);
  const Partitioner fields = KeyFields(schema, deletes.equality_ids);
  for (ParquetReader reader(*table_.io, deletes, schema, batch_rows_); const auto batch = reader.Next();) {
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (deletes.content == DataFile::kEqualityDeletes) {
        deleted.keys.insert(KeyOf(fields, *batch, row));
      } else {
        deleted.positions[static_cast<const arrow::StringArray&>(*batch->column(0)).GetString(row)].push_back(
            batch->column_data(1)->GetValues<int64_t>(1)[row]);
      }
    }
  }
  return loaded_[deletes.path] = std::move(deleted);
}

void TableReader::Open(const ScanFile& file) {
  position_ = 0;
  deleted_positions_.clear();
  filters_.clear();
  std::set<std::string_view> needed;
  for (const auto& deletes : file.deletes) needed.insert(deletes->path);
  std::erase_if(loaded_, [&](const auto& entry) {
    const bool unneeded = loaded_rows_ > limits::kDeletedRows / 20 && !needed.contains(entry.first);
    loaded_rows_ -= unneeded ? entry.second.rows : 0;
    return unneeded;
  });

  Schema schema = projection_;
  for (const auto& deletes : file.deletes) {
    const Deleted& deleted = Load(*deletes);
    if (const auto own = deleted.positions.find(file.path); own != deleted.positions.end())
      deleted_positions_.insert(own->second.begin(), own->second.end());
    if (deleted.keys.empty()) continue;
    AddRoots(deletes->equality_ids, schema);
    filters_.try_emplace(deletes->equality_ids, KeyFields(schema, deletes->equality_ids))
        .first->second.deleted.push_back(&deleted);
  }
  reader_.emplace(*table_.io, file, schema, batch_rows_, file.names, file.spec.get());
}

bool TableReader::IsDeleted(const arrow::RecordBatch& batch, int64_t row) {
  return deleted_positions_.contains(position_ + row) ||
         std::ranges::any_of(filters_, [&](const auto& filter) {
           const std::string key = KeyOf(filter.second.fields, batch, row);
           return std::ranges::any_of(filter.second.deleted,
                                      [&](const Deleted* deleted) { return deleted->keys.contains(key); });
         });
}

std::shared_ptr<arrow::RecordBatch> TableReader::Next() {
  while (true) {
    Cancellation::Check();
    auto batch = reader_ ? reader_->Next() : nullptr;
    if (!batch) {
      if (next_file_ == files_.size()) return nullptr;
      Open(files_[next_file_++]);
      continue;
    }
    if (deleted_positions_.empty() && filters_.empty()) return batch;
    std::vector<int32_t> kept;
    for (int32_t row = 0; row < batch->num_rows(); ++row) {
      if (!IsDeleted(*batch, row)) kept.push_back(row);
    }
    position_ += batch->num_rows();
    if (kept.empty()) continue;
    std::vector<int> wanted(projection_.fields.size());
    std::iota(wanted.begin(), wanted.end(), 0);
    return wanted.empty() ? Unwrap(batch->SelectColumns({}))->Slice(0, std::ssize(kept))
                          : TakeRows(Unwrap(batch->SelectColumns(wanted)), kept);
  }
}

}  // namespace lakepipe::iceberg

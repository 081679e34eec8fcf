#include "iceberg/read/table_reader.h"

#include <arrow/array.h>
#include <arrow/array/builder_primitive.h>

#include <algorithm>

#include "base/arrow/status.h"
#include "base/arrow/take.h"
#include "base/cancellation.h"
#include "iceberg/spec/metadata_columns.h"

namespace lakepipe::iceberg {
namespace {

// Where nothing is stored, row i has first + step * i.
std::shared_ptr<arrow::Array> Inherited(const arrow::Array& stored, int64_t first, int64_t step) {
  const auto& numbers = static_cast<const arrow::Int64Array&>(stored);
  arrow::Int64Builder builder(arrow::system_memory_pool());
  Check(builder.Reserve(numbers.length()));
  for (int64_t i = 0; i < numbers.length(); ++i)
    builder.UnsafeAppend(numbers.IsValid(i) ? numbers.Value(i) : first + step * i);
  return Unwrap(builder.Finish());
}

Schema ColumnsAt(const Schema& schema, const std::vector<int>& indexes) {
  Schema columns;
  for (const int index : indexes) columns.fields.push_back(schema.fields.at(index));
  return columns;
}

}  // namespace

FileReader::FileReader(const Table& table, Schema columns, int64_t batch_rows)
    : table_(table),
      columns_(std::move(columns)),
      schema_(ToArrow(columns_)),
      batch_rows_(batch_rows),
      deletes_(table) {}

void FileReader::Open(const ScanFile& file, int number, const FilePart& part) {
  file_ = &file;
  number_ = number;
  filters_.clear();
  deleted_ = deletes_.PositionsOf(file);
  Schema needed = columns_;
  for (auto& [field_ids, keys] : deletes_.KeysOf(file)) {
    AddColumnsOf(*table_.metadata, field_ids, needed);
    filters_.push_back({KeyFields(needed, field_ids), std::move(keys)});
  }
  reader_.emplace(*table_.io, file, needed, batch_rows_, file.names, file.spec.get(), part);
}

std::optional<std::vector<int32_t>> FileReader::LiveRows(const arrow::RecordBatch& stored) const {
  const int64_t first = reader_->position();
  const std::vector<int64_t> deleted = deleted_.Within(first, first + stored.num_rows());
  if (deleted.empty() && filters_.empty()) return std::nullopt;
  std::vector<int32_t> live;
  auto next_deleted = deleted.begin();
  for (int32_t row = 0; row < stored.num_rows(); ++row) {
    const auto has_its_key = [&](const KeyFilter& filter) {
      const std::string key = KeyOf(filter.fields, stored, row);
      return std::ranges::any_of(filter.deleted, [&](const auto* keys) { return keys->contains(key); });
    };
    if (next_deleted != deleted.end() && *next_deleted == first + row) {
      ++next_deleted;
    } else if (std::ranges::none_of(filters_, has_its_key)) {
      live.push_back(row);
    }
  }
  return live;
}

std::shared_ptr<arrow::Array> FileReader::Complete(const Field& column,
                                                   const std::shared_ptr<arrow::Array>& stored) const {
  if (column.id == kFileNumberField.id) return Repeated(int64_t{number_}, column, stored->length());
  if (column.id == kFilePathField.id) return Repeated(file_->path, column, stored->length());
  if (column.id == kPositionField.id) return Inherited(*stored, reader_->position(), 1);
  if (!file_->first_row_id) return stored;
  if (column.id == kRowIdField.id) return Inherited(*stored, *file_->first_row_id + reader_->position(), 1);
  if (column.id == kLastUpdatedField.id)
    return Inherited(*stored, std::to_underlying(*file_->sequence_number), 0);
  return stored;
}

std::shared_ptr<arrow::RecordBatch> FileReader::Next() {
  while (const auto stored = reader_ ? reader_->Next() : nullptr) {
    Cancellation::Check();
    const auto live = LiveRows(*stored);
    if (live && live->empty()) continue;
    if (columns_.fields.empty())
      return arrow::RecordBatch::Make(schema_, live ? std::ssize(*live) : stored->num_rows(),
                                      arrow::ArrayVector());
    arrow::ArrayVector arrays;
    for (int i = 0; i < schema_->num_fields(); ++i)
      arrays.push_back(Complete(columns_.fields[i], stored->column(i)));
    const auto rows = arrow::RecordBatch::Make(schema_, stored->num_rows(), std::move(arrays));
    return live ? TakeRows(rows, *live) : rows;
  }
  return nullptr;
}

TableReader::TableReader(const Table& table, std::vector<ScanFile> files, const std::vector<int>& columns,
                         int64_t batch_rows)
    : TableReader(table, std::move(files), ColumnsAt(table.metadata->schema(), columns), batch_rows) {}

std::shared_ptr<arrow::RecordBatch> TableReader::Next() {
  while (true) {
    if (auto rows = reader_.Next()) return rows;
    if (next_file_ == std::ssize(files_)) return nullptr;
    Cancellation::Check();
    reader_.Open(files_[next_file_], next_file_);
    ++next_file_;
  }
}

std::shared_ptr<arrow::RecordBatch> ReadRowsAt(FileIo& io, const ScanFile& file, const Schema& columns,
                                               const Positions& rows) {
  constexpr int64_t kRowsPerRead = 2048;
  ParquetReader reader(io, file, columns, kRowsPerRead, file.names, file.spec.get(), {.rows = &rows});
  arrow::RecordBatchVector found;
  int64_t count = 0;
  while (const auto batch = reader.Next()) {
    std::vector<int32_t> picks;
    for (const int64_t position : rows.Within(reader.position(), reader.position() + batch->num_rows()))
      picks.push_back(static_cast<int32_t>(position - reader.position()));
    if (!picks.empty()) found.push_back(TakeRows(batch, picks));
    count += std::ssize(picks);
  }
  if (count != rows.size()) throw Error(kCorrupt, "{} has fewer rows than it had", file.path);
  return Unwrap(arrow::ConcatenateRecordBatches(found, arrow::system_memory_pool()));
}

}  // namespace lakepipe::iceberg

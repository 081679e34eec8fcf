#include "iceberg/write/row_copy.h"

#include <arrow/array.h>
#include <arrow/util/byte_size.h>

#include <numeric>

#include "base/arrow/status.h"
#include "iceberg/read/table_reader.h"
#include "iceberg/spec/metadata_columns.h"
#include "iceberg/write/sorter.h"
#include "iceberg/write/table_writer.h"

namespace lakepipe::iceberg {
namespace {

constexpr int64_t kCopiedBatchRows = 2048;
constexpr int64_t kSortShareOfMemory = 3;
// It goes through the sort beside each row, and is never stored in a table.
const Field kOrdinalField{2147483447, "_ordinal", TypeId::kLong};

// A file's encodings are chosen from its first rows, so tiny batches are gathered.
std::shared_ptr<arrow::RecordBatch> NextFullBatch(TableReader& reader) {
  arrow::RecordBatchVector gathered;
  for (int64_t rows = 0, bytes = 0; rows < kCopiedBatchRows && bytes < ParquetReader::kBatchBytes;) {
    const auto batch = reader.Next();
    if (!batch) break;
    gathered.push_back(batch);
    rows += batch->num_rows();
    bytes += arrow::util::TotalBufferSize(*batch);
  }
  if (gathered.size() > 1)
    return Unwrap(arrow::ConcatenateRecordBatches(gathered, arrow::system_memory_pool()));
  return gathered.empty() ? nullptr : gathered[0];
}

void SortAndTrack(const Table& table, Schema schema, int64_t memory_bytes, const RowStream& read,
                  const RowSink& write, RowMoves& moves) {
  const int last = static_cast<int>(schema.fields.size());
  schema.fields.push_back(kOrdinalField);
  int64_t next = 0;
  const RowStream numbered = [&] {
    auto batch = read();
    if (!batch) return batch;
    std::vector<int64_t> ordinals(batch->num_rows());
    std::iota(ordinals.begin(), ordinals.end(), std::exchange(next, next + batch->num_rows()));
    const auto column = std::make_shared<arrow::Int64Array>(batch->num_rows(),
                                                            arrow::Buffer::FromVector(std::move(ordinals)));
    return Unwrap(batch->AddColumn(last, ToArrow(kOrdinalField), column));
  };
  SortRows(table, schema, memory_bytes, numbered, [&](const std::shared_ptr<arrow::RecordBatch>& batch) {
    moves.NoteSorted(std::span(batch->column_data(last)->GetValues<int64_t>(1), batch->num_rows()));
    write(Unwrap(batch->RemoveColumn(last)));
  });
}

void RequireListedRows(const Table& table, const std::vector<ScanFile>& files, int64_t rows) {
  int64_t listed = 0;
  bool has_deletes = false;
  for (const ScanFile& file : files) {
    listed += file.records;
    has_deletes |= !file.deletes.empty() || file.also_deleted;
  }
  if (rows > listed || (rows < listed && !has_deletes))
    throw Error(kCorrupt, "files of {} hold {} rows, but its manifests say {}", table.name.ToString(), rows,
                listed);
}

}  // namespace

std::pair<int, int64_t> RowMoves::Find(int64_t ordinal) const {
  const int64_t rank = ranks_.empty() ? ordinal : ranks_.at(ordinal);
  const auto& stretch =
      *std::prev(std::ranges::upper_bound(stretches_, rank, {}, &TableWriter::Stretch::ordinal));
  return {stretch.file, stretch.position + rank - stretch.ordinal};
}

void RowMoves::NoteSorted(std::span<const int64_t> ordinals) {
  for (const size_t ordinal : ordinals) {
    if (ordinal >= ranks_.size()) ranks_.resize(ordinal + 1);
    ranks_[ordinal] = sorted_++;
  }
}

void RowMoves::NotePlaced(const TableWriter::Stretch& stretch) {
  const bool goes_on = !stretches_.empty() && stretches_.back().file == stretch.file &&
                       stretches_.back().ordinal + stretches_.back().count == stretch.ordinal;
  if (!goes_on) return stretches_.push_back(stretch);
  stretches_.back().count += stretch.count;
}

void RowMoves::Finish() { std::ranges::sort(stretches_, {}, &TableWriter::Stretch::ordinal); }

Schema CopiedSchema(const TableMetadata& table) {
  Schema schema = table.schema();
  if (table.has_row_lineage()) schema.fields.insert(schema.fields.end(), {kRowIdField, kLastUpdatedField});
  return schema;
}

std::vector<DataFile> CopyRows(const Table& table, const std::vector<ScanFile>& files, RowOrdering ordering,
                               MemoryBudget& memory, RowMoves* moves) {
  const TableMetadata& metadata = *table.metadata;
  const Schema schema = CopiedSchema(metadata);
  const int order_id = ordering == RowOrdering::kTableOrder ? metadata.sort_order().id : 0;
  TableReader reader(table, files, schema, kCopiedBatchRows);
  // The files are at most a little over the target, which is not worth a second.
  TableWriter writer(table, memory, TargetFileBytes(metadata) / 5 * 9);
  if (moves != nullptr) writer.on_placed = [moves](const auto& stretch) { moves->NotePlaced(stretch); };
  int64_t rows = 0;
  const RowStream read = [&] { return NextFullBatch(reader); };
  const RowSink write = [&](const std::shared_ptr<arrow::RecordBatch>& batch) {
    rows += batch->num_rows();
    writer.Write(batch);
  };
  if (order_id == 0) {
    while (const auto batch = read()) write(batch);
  } else {
    MemoryBudget::Reservation sorting(memory);
    const int64_t share = memory.limit() / kSortShareOfMemory;
    sorting.Set(share);
    moves != nullptr ? SortAndTrack(table, schema, share, read, write, *moves)
                     : SortRows(table, schema, share, read, write);
  }
  RequireListedRows(table, files, rows);
  std::vector<DataFile> copies = writer.Finish();
  if (moves != nullptr) moves->Finish();
  for (DataFile& copy : copies) copy.sort_order_id = order_id == 0 ? std::nullopt : std::optional(order_id);
  return copies;
}

}  // namespace lakepipe::iceberg

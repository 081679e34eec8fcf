#include "iceberg/write/row_copy.h"

#include <arrow/util/byte_size.h>

#include "base/arrow/status.h"
#include "iceberg/read/table_reader.h"
#include "iceberg/spec/metadata_columns.h"
#include "iceberg/write/sorter.h"
#include "iceberg/write/table_writer.h"

namespace lakepipe::iceberg {
namespace {

constexpr int64_t kCopiedBatchRows = 2048;
constexpr int64_t kSortShareOfMemory = 3;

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

Schema CopiedSchema(const TableMetadata& table) {
  Schema schema = table.schema();
  if (table.has_row_lineage()) schema.fields.insert(schema.fields.end(), {kRowIdField, kLastUpdatedField});
  return schema;
}

std::vector<DataFile> CopyRows(const Table& table, const std::vector<ScanFile>& files, RowOrdering ordering,
                               MemoryBudget& memory) {
  const TableMetadata& metadata = *table.metadata;
  const Schema schema = CopiedSchema(metadata);
  const int order_id = ordering == RowOrdering::kTableOrder ? metadata.sort_order().id : 0;
  TableReader reader(table, files, schema, kCopiedBatchRows);
  // The files are at most a little over the target, which is not worth a second.
  TableWriter writer(table, memory, TargetFileBytes(metadata) / 5 * 9);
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
    sorting.Set(memory.limit() / kSortShareOfMemory);
    SortRows(table, schema, memory.limit() / kSortShareOfMemory, read, write);
  }
  RequireListedRows(table, files, rows);
  std::vector<DataFile> copies = writer.Finish();
  for (DataFile& copy : copies) copy.sort_order_id = order_id == 0 ? std::nullopt : std::optional(order_id);
  return copies;
}

}  // namespace lakepipe::iceberg

#include "iceberg/write/sorter.h"

#include <arrow/api.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "base/arrow/status.h"
#include "base/arrow/take.h"
#include "base/cancellation.h"
#include "iceberg/read/parquet_reader.h"
#include "iceberg/write/parquet_file.h"
#include "iceberg/write/stored_form.h"

namespace lakepipe::iceberg {
namespace {

constexpr int64_t kSortedBatchRows = 2048;
constexpr size_t kRunsPerMerge = 16;

using SortKey = PartitionValues;

class RowOrder {
 public:
  RowOrder(const Schema& schema, SortOrder order) : order_(std::move(order)), keys_(schema, AsSpec(order_)) {}

  void Compute(const arrow::RecordBatch& rows, int64_t row, SortKey& key) const {
    keys_.Compute(rows, row, key);
  }

  bool Precedes(const SortKey& a, const SortKey& b) const {
    for (size_t i = 0; i < a.size(); ++i) {
      const SortField& field = order_.fields[i];
      const bool a_is_null = std::holds_alternative<std::monostate>(a[i]);
      if (a_is_null != std::holds_alternative<std::monostate>(b[i])) return a_is_null == field.nulls_first;
      if (IsBefore(a[i], b[i])) return !field.descending;
      if (IsBefore(b[i], a[i])) return field.descending;
    }
    return false;
  }

  int64_t BytesPerKey() const {
    return static_cast<int64_t>(sizeof(SortKey) + 2 * order_.fields.size() * sizeof(Datum));
  }

 private:
  static PartitionSpec AsSpec(const SortOrder& order) {
    PartitionSpec spec;
    for (const SortField& field : order.fields)
      spec.fields.push_back({.source_id = field.source_id, .transform = field.transform});
    return spec;
  }

  SortOrder order_;
  Partitioner keys_;
};

class MergeSort {
 public:
  MergeSort(const Table& table, const Schema& schema)
      : table_(table), schema_(schema), order_(schema, table.metadata->sort_order()) {}
  MergeSort(const MergeSort&) = delete;
  MergeSort& operator=(const MergeSort&) = delete;
  ~MergeSort() {
    for (const DataFile& run : runs_) table_.io->Discard(run.path);
  }

  void Run(int64_t memory_bytes, const RowStream& input, const RowSink& output) {
    const RowSink spill = [&](const auto& rows) { Spill(rows); };
    for (int64_t bytes = 0; const auto rows = input();) {
      held_.push_back(rows);
      // Joining the batches copies them.
      bytes += 2 * arrow::util::TotalBufferSize(*rows) + rows->num_rows() * order_.BytesPerKey();
      if (bytes < memory_bytes) continue;
      SortHeld(spill);
      EndRun();
      bytes = 0;
    }
    if (runs_.empty()) return SortHeld(output);
    SortHeld(spill);
    EndRun();
    while (runs_.size() > kRunsPerMerge) {
      for (size_t left = runs_.size(); left > 0; left -= std::min(left, kRunsPerMerge)) {
        MergeFirst(std::min(left, kRunsPerMerge), spill);
        EndRun();
      }
    }
    MergeFirst(runs_.size(), output);
  }

 private:
  // The next row of a run.
  struct Head {
    std::unique_ptr<ParquetReader> reader;
    std::shared_ptr<arrow::RecordBatch> rows;
    std::vector<arrow::ArraySpan> columns;
    int64_t row = -1;
    SortKey key;
  };

  void SortHeld(const RowSink& sink) {
    if (held_.empty()) return;
    const auto rows =
        Unwrap(arrow::ConcatenateRecordBatches(std::exchange(held_, {}), arrow::system_memory_pool()));
    std::vector<SortKey> keys(rows->num_rows());
    for (int64_t row = 0; row < rows->num_rows(); ++row) order_.Compute(*rows, row, keys[row]);
    std::vector<int32_t> sorted(keys.size());
    std::iota(sorted.begin(), sorted.end(), 0);
    std::ranges::stable_sort(sorted, [&](int32_t a, int32_t b) { return order_.Precedes(keys[a], keys[b]); });
    for (auto first = sorted.begin(); first != sorted.end();) {
      const auto end = first + std::min(kSortedBatchRows, sorted.end() - first);
      sink(TakeRows(rows, {std::exchange(first, end), end}));
    }
  }

  void Spill(const std::shared_ptr<arrow::RecordBatch>& rows) {
    const TableMetadata& metadata = *table_.metadata;
    const PickedRows stored = AsStored(metadata.schema(), PickedRows::Of(*rows));
    if (!run_)
      run_.emplace(table_, fmt::format("{}/{}-run.parquet", metadata.data_location(), metadata.NewFileName()),
                   stored.schema, ParquetReader::kBatchBytes, siblings_);
    run_->Write(stored);
  }

  void EndRun() {
    if (run_) runs_.push_back(run_->Close());
    run_.reset();
  }

  // False at the run's end.
  bool Advance(Head& head) const {
    if (!head.rows || ++head.row == head.rows->num_rows()) {
      if (!(head.rows = head.reader->Next())) return false;
      head.row = 0;
      head.columns.clear();
      for (const auto& column : head.rows->column_data()) head.columns.emplace_back(*column);
    }
    order_.Compute(*head.rows, head.row, head.key);
    return true;
  }

  void MergeFirst(size_t count, const RowSink& sink) {
    std::vector<Head> heads;
    for (size_t i = 0; i < count; ++i) {
      Head head{std::make_unique<ParquetReader>(*table_.io, runs_[i], schema_, kSortedBatchRows)};
      if (Advance(head)) heads.push_back(std::move(head));
    }
    const auto builder =
        Unwrap(arrow::RecordBatchBuilder::Make(ToArrow(schema_), arrow::system_memory_pool()));
    while (!heads.empty()) {
      const auto least = std::ranges::min_element(
          heads, [&](const Head& a, const Head& b) { return order_.Precedes(a.key, b.key); });
      for (int i = 0; i < builder->num_fields(); ++i)
        Check(builder->GetField(i)->AppendArraySlice(least->columns[i], least->row, 1));
      // A batch of long rows is short, and so must this one be.
      const bool is_full = builder->GetField(0)->length() >= least->rows->num_rows();
      if (!Advance(*least)) heads.erase(least);
      if (!is_full && !heads.empty()) continue;
      Cancellation::Check();
      sink(Unwrap(builder->Flush()));
    }
    for (size_t i = 0; i < count; ++i) {
      table_.io->Discard(runs_.front().path);
      runs_.pop_front();
    }
  }

  const Table& table_;
  const Schema& schema_;
  RowOrder order_;
  arrow::RecordBatchVector held_;
  Siblings siblings_;
  std::optional<ParquetFile> run_;
  std::deque<DataFile> runs_;  // Oldest first.
};

}  // namespace

void SortRows(const Table& table, const Schema& schema, int64_t memory_bytes, const RowStream& input,
              const RowSink& output) {
  MergeSort(table, schema).Run(memory_bytes, input, output);
}

}  // namespace lakepipe::iceberg

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include "query/sources/sources.h"

namespace lakepipe::query {
namespace {

class ArrowSource final : public Source {
 public:
  ArrowSource(const std::vector<Column>& columns, arrow::RecordBatchVector batches)
      : batches_(std::move(batches)) {
    for (const Column& column : columns) types_.push_back(column.type);
    std::erase_if(batches_, [](const auto& batch) { return batch->num_rows() == 0; });
  }

  std::vector<Type> types() const override { return types_; }

  Cursor Open(const std::vector<int>& columns) override {
    return [this, columns, next = size_t{0}, row = int64_t{0}]() mutable -> std::optional<Chunk> {
      if (next == batches_.size()) return std::nullopt;
      const arrow::RecordBatch& batch = *batches_[next];
      Chunk chunk{std::min(batch.num_rows() - row, kChunkRows)};
      for (const int column : columns) chunk.columns.push_back(batch.column(column)->Slice(row, chunk.rows));
      row = (row + chunk.rows) % batch.num_rows();
      next += row == 0 ? 1 : 0;
      return chunk;
    };
  }

 private:
  std::vector<Type> types_;
  arrow::RecordBatchVector batches_;
};

}  // namespace

ResolvedTable ArrowTable(const std::vector<Column>& columns, arrow::RecordBatchVector batches) {
  return AsTable(columns, std::make_shared<ArrowSource>(columns, std::move(batches)));
}

}  // namespace lakepipe::query

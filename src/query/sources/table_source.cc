#include <arrow/record_batch.h>

#include "iceberg/io/manifest.h"
#include "iceberg/read/table_reader.h"
#include "query/sources/sources.h"
#include "query/table_columns.h"

namespace lakepipe::query {
namespace {

class TableSource final : public Source {
 public:
  TableSource(const iceberg::Table& table, bool pinned) : table_(table), listed_(table), pinned_(pinned) {}

  std::vector<Type> types() const override {
    std::vector<Type> types;
    for (const auto& column : ColumnsOf(*table_.metadata)) types.push_back(StorageType(column.type));
    return types;
  }

  int64_t EstimateRows() const override {
    auto snapshot = table_.metadata->CurrentSnapshot();
    return snapshot ? ParseInteger(snapshot->summary["total-records"]).value_or(Source::EstimateRows()) : 1;
  }

  // The columns stay those that the query was compiled for.
  void Refresh() override {
    if (pinned_) return;
    iceberg::Table head = table_.catalog->Reload(table_);
    if (head.metadata_file != listed_.metadata_file) files_.reset();
    listed_ = std::move(head);
  }

  Cursor Open(const std::vector<int>& columns) override {
    if (!files_) files_ = iceberg::PlanScan(listed_);
    if (columns.empty() &&
        std::ranges::all_of(*files_, [](const auto& file) { return file.deletes.empty(); }))
      return CountRows();
    const auto reader = std::make_shared<iceberg::TableReader>(table_, *files_, columns, kChunkRows);
    return [reader]() -> std::optional<Chunk> {
      const auto batch = reader->Next();
      return batch ? std::optional(Chunk{batch->num_rows(), batch->columns()}) : std::nullopt;
    };
  }

 private:
  Cursor CountRows() const {
    int64_t remaining = 0;
    for (const iceberg::DataFile& file : *files_) remaining += file.records;
    return [remaining]() mutable -> std::optional<Chunk> {
      const int64_t rows = std::min(remaining, kChunkRows);
      remaining -= rows;
      return rows > 0 ? std::optional(Chunk{rows}) : std::nullopt;
    };
  }

  iceberg::Table table_;
  iceberg::Table listed_;
  bool pinned_;
  std::optional<std::vector<iceberg::ScanFile>> files_;
};

}  // namespace

ResolvedTable AsTable(const std::vector<Column>& columns, std::shared_ptr<Source> source) {
  ResolvedTable table{.source = std::move(source)};
  for (const Column& column : columns)
    table.columns.push_back({column.name, column.type, static_cast<int>(table.columns.size())});
  return table;
}

ResolvedTable IcebergTable(const iceberg::Table& table, bool pinned) {
  std::vector<Column> columns;
  for (const auto& column : ColumnsOf(*table.metadata)) columns.push_back({column.name, column.type});
  return AsTable(columns, std::make_shared<TableSource>(table, pinned));
}

}  // namespace lakepipe::query

#include "query/sources/table_source.h"

#include <arrow/array.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "iceberg/catalog/catalog.h"
#include "iceberg/spec/metadata_columns.h"
#include "query/sources/scan_filter.h"
#include "query/sources/sources.h"
#include "query/table_columns.h"

namespace lakepipe::query {
namespace {

// CompileChange() takes the last three by their places.
const std::pair<const iceberg::Field&, Type::Kind> kMetadataColumns[] = {
    {iceberg::kFilePathField, Type::kString},
    {iceberg::kLastUpdatedField, Type::kBigInt},
    {iceberg::kRowIdField, Type::kBigInt},
    {iceberg::kFileNumberField, Type::kInt},
    {iceberg::kPositionField, Type::kBigInt}};

Cursor CountRows(const std::vector<iceberg::ScanFile>& files) {
  return [remaining = iceberg::TotalRecords(files)]() mutable -> std::optional<Chunk> {
    const int64_t rows = std::min(remaining, kChunkRows);
    remaining -= rows;
    return rows > 0 ? std::optional(Chunk{rows}) : std::nullopt;
  };
}

Cursor InChunks(TableCache::Reader next) {
  return [next = std::move(next), batch = std::shared_ptr<arrow::RecordBatch>(),
          row = int64_t{0}]() mutable -> std::optional<Chunk> {
    if (!batch || row == batch->num_rows()) {
      if (!(batch = next())) return std::nullopt;
      row = 0;
    }
    Chunk chunk{std::min(batch->num_rows() - row, kChunkRows)};
    for (const auto& column : batch->column_data())
      chunk.columns.push_back(arrow::MakeArray(column->Slice(row, chunk.rows)));
    row += chunk.rows;
    return chunk;
  };
}

std::string SnapshotVersion(const iceberg::Table& table) {
  return table.metadata->CurrentSnapshot().value_or(iceberg::Snapshot()).manifest_list;
}

}  // namespace

std::vector<Type> TableSource::types() const {
  std::vector<Type> types;
  for (const auto& column : ColumnsOf(*table_.metadata)) types.push_back(StorageType(column.type));
  for (const auto& [field, kind] : kMetadataColumns) types.emplace_back(kind);
  return types;
}

int64_t TableSource::EstimateRows() const {
  auto snapshot = table_.metadata->CurrentSnapshot();
  return snapshot ? ParseInteger(snapshot->summary["total-records"]).value_or(Source::EstimateRows()) : 1;
}

void TableSource::Refresh() {
  is_joined_ = true;
  if (pinned_) return;
  iceberg::Table head = table_.catalog->Reload(table_);
  const iceberg::Schema& compiled = table_.metadata->schema();
  if (head.metadata->schema().id != compiled.id && head.metadata->schema().fields != compiled.fields)
    throw Error(kSchemaChanged, "the columns of {} have changed", table_.name.ToString());
  if (SnapshotVersion(head) != SnapshotVersion(listed_)) scan_.reset();
  listed_ = std::move(head);
}

std::shared_ptr<Source> TableSource::Where(const Filter& filter) const {
  auto narrowed = std::make_shared<TableSource>(services_, table_, pinned_);
  narrowed->filter_ = filter_ ? Filter{Filter::kAnd, {*filter_, filter}} : filter;
  return narrowed;
}

const iceberg::Predicate& TableSource::predicate() {
  if (!predicate_)
    predicate_ = ToPredicate(services_.engine, filter_.value_or(Filter()), table_.metadata->schema());
  return *predicate_;
}

const iceberg::Scan& TableSource::scan() {
  if (!scan_) scan_ = iceberg::ScanPlanner(predicate()).Plan(listed_);
  return *scan_;
}

TableCache::Reader TableSource::Read(const iceberg::Schema& columns) {
  const auto rows = std::make_shared<ParallelScan>(table_, scan().files, columns, predicate(),
                                                   services_.threads, services_.read_ahead);
  return [rows] { return rows->Next(); };
}

TableCache::Reader TableSource::ReadKept(const iceberg::Schema& columns) {
  const std::string key =
      fmt::format("{} {} {}", table_.metadata->uuid(), pinned_ ? SnapshotVersion(listed_) : "",
                  iceberg::SchemaToJson(columns).dump());
  const TableCache::Rows kept =
      services_.cache.Get(key, SnapshotVersion(listed_), [&] { return Read(columns); });
  if (!kept) return Read(columns);
  return [kept, next = size_t{0}]() mutable { return next < kept->size() ? (*kept)[next++] : nullptr; };
}

Cursor TableSource::Open(const std::vector<int>& columns) {
  if (columns.empty() &&
      std::ranges::all_of(scan().files, [](const auto& file) { return file.deletes.empty(); }))
    return CountRows(scan().files);
  const std::vector<iceberg::Field>& own = table_.metadata->schema().fields;
  iceberg::Schema wanted;
  for (const size_t column : columns)
    wanted.fields.push_back(column < own.size() ? own[column] : kMetadataColumns[column - own.size()].first);
  return InChunks(is_joined_ ? ReadKept(wanted) : Read(wanted));
}

ResolvedTable AsTable(const std::vector<Column>& columns, std::shared_ptr<Source> source) {
  ResolvedTable table{.source = std::move(source)};
  for (const Column& column : columns)
    table.columns.push_back({column.name, column.type, static_cast<int>(table.columns.size())});
  return table;
}

ResolvedTable IcebergTable(const ScanServices& services, const iceberg::Table& table, bool pinned) {
  std::vector<Column> columns;
  for (const auto& column : ColumnsOf(*table.metadata)) columns.push_back({column.name, column.type});
  ResolvedTable resolved = AsTable(columns, std::make_shared<TableSource>(services, table, pinned));
  for (const auto& [field, kind] : kMetadataColumns) {
    // A column of the table's own keeps its name.
    const bool is_taken = std::ranges::contains(columns, field.name, &Column::name);
    resolved.columns.push_back(
        {is_taken ? "_" + field.name : field.name, kind, static_cast<int>(resolved.columns.size()), true});
  }
  return resolved;
}

}  // namespace lakepipe::query

#include "iceberg/read/row_spans.h"

#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>
#include <parquet/schema.h>
#include <parquet/statistics.h>

#include <algorithm>

namespace lakepipe::iceberg {
namespace {

// Passing over fewer rows than this costs more than reading them.
constexpr int64_t kLeastGapRows = 65'536;

// Whether the column's bounds are in the field's own unit and order.
bool IsComparable(const parquet::ColumnDescriptor& column, const Field& field) {
  const parquet::LogicalType& logical = *column.logical_type();
  const auto physical = column.physical_type();
  const bool is_integer = physical == parquet::Type::INT32 || physical == parquet::Type::INT64;
  switch (field.type) {
    case TypeId::kBoolean: return physical == parquet::Type::BOOLEAN;
    case TypeId::kInt:
    case TypeId::kLong:
      return is_integer && (logical.is_none() || logical.is_int()) &&
             column.sort_order() == parquet::SortOrder::SIGNED;
    case TypeId::kFloat: return physical == parquet::Type::FLOAT;
    case TypeId::kDouble: return physical == parquet::Type::FLOAT || physical == parquet::Type::DOUBLE;
    case TypeId::kDate: return logical.is_date();
    case TypeId::kTimestamp:
    case TypeId::kTimestampTz:
      return logical.is_timestamp() &&
             static_cast<const parquet::TimestampLogicalType&>(logical).time_unit() ==
                 parquet::LogicalType::TimeUnit::MICROS;
    case TypeId::kDecimal: return logical.is_decimal() && column.type_scale() == field.scale;
    case TypeId::kString:
    case TypeId::kBinary:
      return physical == parquet::Type::BYTE_ARRAY && column.sort_order() == parquet::SortOrder::UNSIGNED;
    default: return false;
  }
}

// Parquet's plain encoding is Iceberg's, except for small decimals.
Datum BoundIn(const parquet::ColumnDescriptor& column, const Field& field, std::string_view bytes) {
  if (!IsComparable(column, field)) return {};
  const bool is_integer =
      column.physical_type() == parquet::Type::INT32 || column.physical_type() == parquet::Type::INT64;
  if (field.type != TypeId::kDecimal || !is_integer) return DecodeDatum(field.type, bytes);
  const Datum unscaled = DecodeDatum(TypeId::kLong, bytes);
  return std::holds_alternative<int64_t>(unscaled) ? Datum(Int128{std::get<int64_t>(unscaled)}) : Datum();
}

class RowGroupStatistics {
 public:
  RowGroupStatistics(parquet::ParquetFileReader& file, int row_group, const Predicate& filter)
      : file_(file), row_group_(row_group), chunks_(file.metadata()->RowGroup(row_group)) {
    const std::vector<const Predicate*> tests = filter.Tests();
    for (int leaf = 0; leaf < chunks_->num_columns(); ++leaf) {
      const int id = Column(leaf).schema_node()->field_id();
      if (std::ranges::any_of(tests, [&](const Predicate* test) { return test->field.id == id; }))
        leaves_[id] = leaf;
    }
  }

  int64_t rows() const { return chunks_->num_rows(); }

  ValueRange OfChunk(const Field& field) const {
    if (!leaves_.contains(field.id)) return {};
    const int leaf = leaves_.at(field.id);
    const auto statistics = chunks_->ColumnChunk(leaf)->statistics();
    if (!statistics) return {};
    const int64_t nulls = statistics->HasNullCount() ? statistics->null_count() : -1;
    ValueRange range{nulls != 0, nulls != rows(), nulls != rows()};
    if (!statistics->HasMinMax()) return range;
    range.lower = BoundIn(Column(leaf), field, statistics->EncodeMin());
    range.upper = BoundIn(Column(leaf), field, statistics->EncodeMax());
    return range;
  }

  // The rows at which a page of a tested column starts, and the end.
  std::set<int64_t> ReadPages() {
    std::set<int64_t> starts = {0, rows()};
    const auto indexes = file_.GetPageIndexReader()->RowGroup(row_group_);
    for (const auto& [id, leaf] : leaves_) {
      const auto chunk = chunks_->ColumnChunk(leaf);
      if (!indexes || !chunk->GetColumnIndexLocation() || !chunk->GetOffsetIndexLocation()) continue;
      Pages pages{indexes->GetColumnIndex(leaf)};
      const auto offsets = indexes->GetOffsetIndex(leaf);
      for (const parquet::PageLocation& page : offsets->page_locations())
        pages.starts.push_back(page.first_row_index);
      if (pages.starts.size() != pages.index->null_pages().size()) continue;
      starts.insert(pages.starts.begin(), pages.starts.end());
      pages_[id] = std::move(pages);
    }
    return starts;
  }

  ValueRange OfPageAt(const Field& field, int64_t row) const {
    if (!pages_.contains(field.id)) return OfChunk(field);
    const auto& [index, starts] = pages_.at(field.id);
    const size_t page = std::ranges::upper_bound(starts, row) - starts.begin() - 1;
    if (index->null_pages().at(page)) return {true, false, false};
    const parquet::ColumnDescriptor& column = Column(leaves_.at(field.id));
    return {.may_have_nulls = !index->has_null_counts() || index->null_counts().at(page) != 0,
            .lower = BoundIn(column, field, index->encoded_min_values().at(page)),
            .upper = BoundIn(column, field, index->encoded_max_values().at(page))};
  }

 private:
  struct Pages {
    std::shared_ptr<parquet::ColumnIndex> index;
    std::vector<int64_t> starts;
  };

  const parquet::ColumnDescriptor& Column(int leaf) const { return *chunks_->schema()->Column(leaf); }

  parquet::ParquetFileReader& file_;
  int row_group_;
  std::unique_ptr<parquet::RowGroupMetaData> chunks_;
  // By field id.
  std::map<int, int> leaves_;
  std::map<int, Pages> pages_;
};

}  // namespace

std::vector<RowSpan> SpansThatMayMatch(parquet::ParquetFileReader& file, int row_group,
                                       const Predicate& filter) {
  RowGroupStatistics statistics(file, row_group, filter);
  const Possible whole = filter.Over([&](const Predicate& test) { return statistics.OfChunk(test.field); });
  if (!whole.is_true) return {};
  if (whole.only_true() || filter.Tests().empty()) return {{0, statistics.rows()}};
  std::vector<RowSpan> spans;
  const std::set<int64_t> starts = statistics.ReadPages();
  for (auto begin = starts.begin(), end = std::next(begin); end != starts.end(); begin = end++) {
    if (!filter.Over([&](const Predicate& test) { return statistics.OfPageAt(test.field, *begin); }).is_true)
      continue;
    if (spans.empty() || *begin - spans.back().end >= kLeastGapRows) spans.push_back({*begin});
    spans.back().end = *end;
  }
  return spans;
}

}  // namespace lakepipe::iceberg

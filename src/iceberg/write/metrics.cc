#include "iceberg/write/metrics.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>
#include <parquet/statistics.h>

#include <cmath>

#include "base/arrow/status.h"
#include "base/text.h"

namespace lakepipe::iceberg {
namespace {

using enum TypeId;

constexpr size_t kColumnsWithDefaultMetrics = 100;

struct MeasuredField {
  TypeId type;
  std::string mode;
};

// Leaves out whatever lies inside a list or a map.
void FindMeasured(const TableMetadata& table, const std::vector<Field>& fields, const std::string& prefix,
                  std::map<int, MeasuredField>& found) {
  for (const Field& field : fields) {
    if (field.type == kStruct) FindMeasured(table, field.children, prefix + field.name + ".", found);
    if (IsNested(field.type)) continue;
    const std::string fallback =
        table.Property("write.metadata.metrics.default",
                       found.size() < kColumnsWithDefaultMetrics ? "truncate(16)" : "none");
    found[field.id] = {
        field.type, Lower(table.Property("write.metadata.metrics.column." + prefix + field.name, fallback))};
  }
}

template <typename ParquetType>
auto Extreme(const parquet::Statistics& statistics, bool upper) {
  const auto& typed = static_cast<const parquet::TypedStatistics<ParquetType>&>(statistics);
  return upper ? typed.max() : typed.min();
}

Datum Bound(const parquet::Statistics& statistics, TypeId type, bool upper) {
  const auto integer = [&](int64_t value) { return type == kDecimal ? Datum(Int128{value}) : Datum(value); };
  // Parquet does not order the two zeros, and Iceberg does.
  const auto real = [&](double value) { return value != 0 ? value : upper ? 0.0 : -0.0; };
  switch (statistics.physical_type()) {
    case parquet::Type::BOOLEAN: return integer(Extreme<parquet::BooleanType>(statistics, upper) ? 1 : 0);
    case parquet::Type::INT32: return integer(Extreme<parquet::Int32Type>(statistics, upper));
    case parquet::Type::INT64: return integer(Extreme<parquet::Int64Type>(statistics, upper));
    case parquet::Type::FLOAT: return real(Extreme<parquet::FloatType>(statistics, upper));
    case parquet::Type::DOUBLE: return real(Extreme<parquet::DoubleType>(statistics, upper));
    default: {
      std::string bytes = upper ? statistics.EncodeMax() : statistics.EncodeMin();
      return type == kDecimal ? Datum(DecodeDecimal(bytes)) : Datum(std::move(bytes));
    }
  }
}

void SetBounds(ColumnMetrics& metrics, const MeasuredField& field, const Datum& lower, const Datum& upper) {
  metrics.lower_bound = EncodeDatum(field.type, lower);
  metrics.upper_bound = EncodeDatum(field.type, upper);
  if ((field.type != kString && field.type != kBinary) || !field.mode.starts_with("truncate(")) return;
  const auto length = static_cast<int>(
      std::max<int64_t>(1, ParseInteger(field.mode.substr(9, field.mode.size() - 10)).value_or(16)));
  metrics.lower_bound =
      std::get<std::string>(Transform{Transform::kTruncate, length}.Apply(field.type, lower));
  metrics.upper_bound = TruncateUpperBound(field.type, std::get<std::string>(upper), length);
}

ColumnMetrics Measure(const parquet::FileMetaData& footer, int column, const MeasuredField* field) {
  ColumnMetrics metrics;
  int64_t values = 0;
  std::optional<int64_t> nulls = 0;
  std::optional<std::pair<Datum, Datum>> bounds;
  bool bounded = true;
  for (int group = 0; group < footer.num_row_groups(); ++group) {
    const auto chunk = footer.RowGroup(group)->ColumnChunk(column);
    metrics.bytes = metrics.bytes.value_or(0) + chunk->total_compressed_size();
    values += chunk->num_values();
    if (field == nullptr) continue;
    const auto statistics = chunk->statistics();
    const bool counted = statistics && statistics->HasNullCount();
    nulls = nulls && counted ? std::optional(*nulls + statistics->null_count()) : std::nullopt;
    if (statistics && statistics->HasMinMax()) {
      const Datum lower = Bound(*statistics, field->type, false);
      const Datum upper = Bound(*statistics, field->type, true);
      bounds = bounds ? std::pair(std::min(bounds->first, lower), std::max(bounds->second, upper))
                      : std::pair(lower, upper);
    } else if (!counted || statistics->null_count() < chunk->num_values()) {
      bounded = false;  // Parquet drops the extremes when one is very long.
    }
  }
  if (field == nullptr || field->mode == "none") return metrics;
  metrics.values = values;
  metrics.nulls = nulls;
  if (bounds && bounded && field->mode != "counts" && field->type != kUuid)
    SetBounds(metrics, *field, bounds->first, bounds->second);
  return metrics;
}

}  // namespace

std::map<int, ColumnMetrics> CollectMetrics(const TableMetadata& table, const parquet::FileMetaData& footer,
                                            const NanCounts& nans) {
  std::map<int, MeasuredField> measured;
  FindMeasured(table, table.schema().fields, "", measured);
  std::map<int, ColumnMetrics> columns;
  for (int column = 0; column < footer.num_columns(); ++column) {
    const int id = footer.schema()->Column(column)->schema_node()->field_id();
    const auto field = measured.find(id);
    ColumnMetrics& metrics = columns[id] =
        Measure(footer, column, field == measured.end() ? nullptr : &field->second);
    if (metrics.values && nans.contains(id)) metrics.nans = nans.at(id);
  }
  return columns;
}

std::optional<std::string> TruncateUpperBound(TypeId type, std::string_view value, size_t length) {
  std::string kept(type == kString ? FirstCodePoints(value, length) : value.substr(0, length));
  if (kept.size() == value.size()) return kept;
  while (!kept.empty()) {
    size_t start = kept.size() - 1;
    while (type == kString && IsUtf8Continuation(kept[start])) --start;
    const char32_t last =
        type == kString ? FirstCodePoint(kept.substr(start)) : static_cast<unsigned char>(kept[start]);
    kept.resize(start);
    if (last == (type == kString ? 0x10FFFFU : 0xFFU)) continue;
    if (type == kBinary) return kept + static_cast<char>(last + 1);
    AppendCodePoint(kept, last == 0xD7FF ? 0xE000 : last + 1);
    return kept;
  }
  return std::nullopt;
}

}  // namespace lakepipe::iceberg

#include "iceberg/write/partitioned_rows.h"

#include <absl/container/flat_hash_map.h>
#include <arrow/array.h>

#include "base/arrow/status.h"
#include "base/calendar.h"
#include "base/murmur3.h"
#include "base/numbers.h"

namespace lakepipe::iceberg {
namespace {

// One partition field of some rows.
struct FieldValues {
  std::vector<Datum> values;
  std::vector<int32_t> of_rows;
};

std::shared_ptr<arrow::Array> SourceOf(const PickedRows& rows, const std::vector<int>& path) {
  auto array = arrow::MakeArray(rows.Gather(path[0]));
  for (const int child : std::span(path).subspan(1))
    array = Unwrap(static_cast<const arrow::StructArray&>(*array).GetFlattenedField(child));
  return array;
}

// `key_at` gives something cheap that is equal just where the transform's results are.
template <typename KeyAt>
FieldValues Number(const arrow::Array& source, TypeId type, const Transform& transform, const KeyAt& key_at) {
  constexpr int32_t kUnseen = -1;
  FieldValues field;
  field.of_rows.reserve(source.length());
  absl::flat_hash_map<decltype(key_at(0)), int32_t> numbers;
  int32_t null_number = kUnseen;
  for (int64_t row = 0; row < source.length(); ++row) {
    const bool is_null = source.IsNull(row);
    int32_t& number = is_null ? null_number : numbers.try_emplace(key_at(row), kUnseen).first->second;
    if (number == kUnseen) {
      number = static_cast<int32_t>(field.values.size());
      field.values.push_back(is_null ? Datum() : transform.Apply(type, DatumAt(*source.data(), row, type)));
    }
    field.of_rows.push_back(number);
  }
  return field;
}

FieldValues ValuesOfField(const arrow::Array& source, TypeId type, const Transform& transform) {
  const arrow::ArrayData& data = *source.data();
  const bool is_time = type == TypeId::kTimestamp || type == TypeId::kTimestampTz;
  if (transform.kind == Transform::kBucket && (type == TypeId::kLong || is_time)) {
    const auto* bytes = reinterpret_cast<const char*>(data.GetValues<int64_t>(1));
    return Number(source, type, transform, [&](int64_t row) {
      return (Murmur3({bytes + row * sizeof(int64_t), sizeof(int64_t)}) & INT32_MAX) % transform.width;
    });
  }
  if (is_time && (transform.kind == Transform::kDay || transform.kind == Transform::kHour)) {
    const auto* times = data.GetValues<int64_t>(1);
    if (transform.kind == Transform::kDay)
      return Number(source, type, transform,
                    [&](int64_t row) { return FloorDivide(times[row], kMicrosPerDay); });
    return Number(source, type, transform,
                  [&](int64_t row) { return FloorDivide(times[row], kMicrosPerHour); });
  }
  return Number(source, type, transform, [&](int64_t row) {
    const Datum value = transform.Apply(type, DatumAt(data, row, type));
    return transform.kind == Transform::kVoid ? std::string()
                                              : EncodeDatum(transform.ResultType(type), value);
  });
}

void Refine(PartitionedRows& groups, FieldValues field) {
  if (field.values.size() == 1) {
    for (PartitionValues& values : groups.values) values.push_back(field.values[0]);
    return;
  }
  if (groups.values.size() == 1) {
    groups.values.resize(field.values.size(), PartitionValues(groups.values[0]));
    for (size_t i = 0; i < field.values.size(); ++i) groups.values[i].push_back(std::move(field.values[i]));
    groups.of_rows = std::move(field.of_rows);
    return;
  }
  std::vector<PartitionValues> refined;
  absl::flat_hash_map<std::pair<int32_t, int32_t>, int32_t> numbers;
  for (size_t row = 0; row < groups.of_rows.size(); ++row) {
    int32_t& group = groups.of_rows[row];
    const auto [entry, is_new] = numbers.try_emplace({group, field.of_rows[row]}, refined.size());
    if (is_new) refined.emplace_back(groups.values[group]).push_back(field.values[field.of_rows[row]]);
    group = entry->second;
  }
  groups.values = std::move(refined);
}

}  // namespace

PartitionedRows GroupByPartition(const TableMetadata& table, const PickedRows& rows) {
  PartitionedRows groups{std::vector<PartitionValues>(1), std::vector<int32_t>(rows.count)};
  for (const PartitionField& field : table.spec().fields) {
    std::vector<int> path;
    const TypeId type = FindField(table.schema().fields, field.source_id, path)->type;
    Refine(groups, ValuesOfField(*SourceOf(rows, path), type, field.transform));
  }
  return groups;
}

}  // namespace lakepipe::iceberg

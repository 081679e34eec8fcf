#include "iceberg/spec/required_fields.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <fmt/format.h>

#include <algorithm>

namespace lakepipe::iceberg {
namespace {

bool RequiresWithin(const Field& field) {
  return std::ranges::any_of(field.children, [&](const Field& child) {
    return (child.required && (field.type != TypeId::kMap || &child != field.children.data())) ||
           RequiresWithin(child);
  });
}

// The name of the first required field that is null in that value, or null.
const std::string* MissingIn(const arrow::Array& array, const arrow::Field& field, int64_t row) {
  if (array.IsNull(row)) return field.nullable() ? nullptr : &field.name();
  const arrow::DataType& type = *field.type();
  for (int i = 0; type.id() == arrow::Type::STRUCT && i < type.num_fields(); ++i) {
    if (const auto* name =
            MissingIn(*static_cast<const arrow::StructArray&>(array).field(i), *type.field(i), row))
      return name;
  }
  if (type.id() != arrow::Type::LIST && type.id() != arrow::Type::MAP) return nullptr;
  const auto& list = static_cast<const arrow::ListArray&>(array);
  for (int64_t i = list.value_offset(row); i < list.value_offset(row + 1); ++i) {
    if (const auto* name = MissingIn(*list.values(), *type.field(0), i)) return name;
  }
  return nullptr;
}

}  // namespace

bool HasRequiredNestedFields(const Schema& schema) {
  return std::ranges::any_of(schema.fields, RequiresWithin);
}

std::map<int64_t, std::string> FindMissingValues(const arrow::RecordBatch& batch) {
  std::map<int64_t, std::string> rows;
  for (int column = 0; column < batch.num_columns(); ++column) {
    const arrow::Field& field = *batch.schema()->field(column);
    const auto array = batch.column(column);
    for (int64_t row = 0; field.type()->num_fields() > 0 && row < batch.num_rows(); ++row) {
      if (const auto* name = MissingIn(*array, field, row))
        rows.try_emplace(row, fmt::format("NULL in the required field {} of column {}", *name, field.name()));
    }
  }
  return rows;
}

}  // namespace lakepipe::iceberg

#pragma once

#include <arrow/array/data.h>
#include <arrow/type.h>

// Changes an Arrow array's type without copying it.
namespace lakepipe {

// The same buffers under a type of the same layout, which may differ in names, time zones and metadata.
inline std::shared_ptr<arrow::ArrayData> Retyped(const arrow::ArrayData& data,
                                                 std::shared_ptr<arrow::DataType> type) {
  if (type->id() == arrow::Type::NA) return arrow::ArrayData::Make(type, data.length, {nullptr}, data.length);
  auto copy = data.Copy();
  for (int i = 0; i < type->num_fields(); ++i)
    copy->child_data[i] = Retyped(*data.child_data[i], type->field(i)->type());
  copy->type = std::move(type);
  return copy;
}

}  // namespace lakepipe

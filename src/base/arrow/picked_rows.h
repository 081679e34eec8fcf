#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <vector>

namespace lakepipe {

// Rows whose values still lie among others, so that what a filter passes need not be copied.
struct PickedRows {
  struct Column {
    std::shared_ptr<arrow::ArrayData> values;
    std::shared_ptr<arrow::ArrayData>
        picks;  // Each row's index in `values`, as int32. Null if that is its own.
  };

  static PickedRows Of(const arrow::RecordBatch& batch);

  // One value for each row.
  std::shared_ptr<arrow::ArrayData> Gather(int column) const;
  std::shared_ptr<arrow::RecordBatch> Gather() const;

  std::shared_ptr<arrow::Schema> schema;
  int64_t count = 0;
  std::vector<Column> columns;
};

}  // namespace lakepipe

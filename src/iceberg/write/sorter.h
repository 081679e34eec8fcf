#pragma once

#include <functional>

#include "iceberg/spec/metadata.h"
#include "iceberg/spec/table.h"

// An external merge sort.
namespace lakepipe::iceberg {

// Gives null at the end.
using RowStream = std::function<std::shared_ptr<arrow::RecordBatch>()>;
using RowSink = std::function<void(const std::shared_ptr<arrow::RecordBatch>&)>;

// Puts rows of `schema` into the table's sort order. Equal ones keep theirs. What is more than `memory_bytes`
// goes through files in the table's folder.
void SortRows(const Table& table, const Schema& schema, int64_t memory_bytes, const RowStream& input,
              const RowSink& output);

}  // namespace lakepipe::iceberg

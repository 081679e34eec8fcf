#pragma once

#include "base/arrow/picked_rows.h"
#include "iceberg/spec/metadata.h"

// Which of its table's partitions each row belongs in.
namespace lakepipe::iceberg {

struct PartitionedRows {
  std::vector<PartitionValues> values;  // Each once.
  std::vector<int32_t> of_rows;         // Indexes into those.
};

// Works a column at a time, and makes a partition's values only once.
PartitionedRows GroupByPartition(const TableMetadata& table, const PickedRows& rows);

}  // namespace lakepipe::iceberg

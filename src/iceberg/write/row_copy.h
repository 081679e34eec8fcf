#pragma once

#include "base/memory_budget.h"
#include "iceberg/read/scan.h"

// Copies rows into new data files, for compaction and for copy-on-write.
namespace lakepipe::iceberg {

enum class RowOrdering { kAsRead, kTableOrder };

// Writes the live rows of `files` in the table's present schema and spec, with their lineage.
std::vector<DataFile> CopyRows(const Table& table, const std::vector<ScanFile>& files, RowOrdering ordering,
                               MemoryBudget& memory);

}  // namespace lakepipe::iceberg

#pragma once

#include "base/memory_budget.h"
#include "iceberg/read/scan.h"

// Copies rows into new data files, for compaction and for copy-on-write.
namespace lakepipe::iceberg {

enum class RowOrdering { kAsRead, kTableOrder };

// The columns that a row takes into another file: the table's, and its lineage if the table keeps that.
Schema CopiedSchema(const TableMetadata& table);

// Writes the live rows of `files` in the table's present schema and spec, with their lineage.
std::vector<DataFile> CopyRows(const Table& table, const std::vector<ScanFile>& files, RowOrdering ordering,
                               MemoryBudget& memory);

}  // namespace lakepipe::iceberg

#pragma once

#include "base/memory_budget.h"
#include "iceberg/read/scan.h"
#include "iceberg/write/table_writer.h"

// Copies rows into new data files, for compaction and for copy-on-write.
namespace lakepipe::iceberg {

enum class RowOrdering { kAsRead, kTableOrder };

// The columns that a row takes into another file: the table's, and its lineage if the table keeps that.
Schema CopiedSchema(const TableMetadata& table);

// Where a copy has put the rows that it read.
class RowMoves {
 public:
  // The index of the new file, and the position in it, of the row that was read after `ordinal` others.
  std::pair<int, int64_t> Find(int64_t ordinal) const;

  // For CopyRows().
  void NoteSorted(std::span<const int64_t> ordinals);
  void NotePlaced(const TableWriter::Stretch& stretch);
  void Finish();

 private:
  std::vector<uint32_t> ranks_;  // By ordinal, if the rows were sorted.
  uint32_t sorted_ = 0;
  std::vector<TableWriter::Stretch> stretches_;
};

// Writes the live rows of `files` in the table's present schema and spec, with their lineage.
std::vector<DataFile> CopyRows(const Table& table, const std::vector<ScanFile>& files, RowOrdering ordering,
                               MemoryBudget& memory, RowMoves* moves = nullptr);

}  // namespace lakepipe::iceberg

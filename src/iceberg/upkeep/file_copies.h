#pragma once

#include "iceberg/write/row_copy.h"
#include "iceberg/write/row_delta.h"

namespace lakepipe::iceberg {

// The files that a compaction writes, and the deletes that they need for rows which have gone meanwhile. So
// it can commit however often others delete. Not thread-safe.
class FileCopies {
 public:
  FileCopies(const Table& table, MemoryBudget& memory) : table_(table), memory_(memory), loader_(table) {}

  // Copies the live rows of `files`. The copies count as being from `sequence_number`.
  void Copy(const std::vector<ScanFile>& files, SequenceNumber sequence_number);
  std::vector<DataFile> files() const;

  // Swaps the copies in for what is left of their sources, and removes each delete file that then applies to
  // nothing. Throws kFenced if rows have come back, or if none of the sources is left.
  FileChange Against(const Scan& head);
  // For copies that certainly were not committed, and never will be.
  void Discard();

 private:
  struct Source {
    ScanFile file;
    Positions deleted;          // When it was read.
    int64_t first_ordinal = 0;  // Of its live rows, in its group.
    size_t group = 0;
  };
  struct Group {
    RowMoves moves;
    int first_copy = 0;
  };

  Positions DeletedSince(const Source& source, const ScanFile* now);

  Table table_;
  MemoryBudget& memory_;
  DeleteLoader loader_;
  std::map<std::string, Source> sources_;  // By path.
  std::vector<Group> groups_;
  std::vector<ScanFile> copies_;
  std::optional<RowDelta> carried_;
};

}  // namespace lakepipe::iceberg

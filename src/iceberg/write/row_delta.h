#pragma once

#include "base/memory_budget.h"
#include "iceberg/read/deletes.h"
#include "iceberg/write/rewrite.h"

namespace lakepipe::iceberg {

// The rows that one commit deletes and adds. It writes what that takes as it is told of them. Not
// thread-safe.
class RowDelta {
 public:
  enum class Mode { kMergeOnRead, kCopyOnWrite };

  RowDelta(const Table& table, Mode mode, MemoryBudget& memory)
      : table_(table), mode_(mode), memory_(memory), loader_(table) {}

  void Add(std::vector<DataFile> files);
  // Each file is named at most once, by one of these two.
  // Returns how many rows it still had, not counting equality deletes.
  int64_t DeleteFile(const ScanFile& file);
  // `rows` are by the index in `files`.
  void DeleteRows(const std::vector<ScanFile>& files, const std::map<int, Positions>& rows);

  bool empty() const { return added_.empty() && touched_.empty(); }
  bool Touches(const std::string& path) const { return touched_.contains(path); }
  bool Removes(const std::string& path) const { return Touches(path) && touched_.at(path).is_removed; }
  bool Deletes(const std::string& path, int64_t position) const {
    return Removes(path) || (Touches(path) && touched_.at(path).rows.contains(position));
  }
  const std::vector<DataFile>& added() const { return added_; }

  // Throws kFenced unless each file that loses rows is among `head`, with the deletes that it had.
  FileChange Against(const std::vector<ScanFile>& head) const;
  // For a change that certainly was not committed, and never will be.
  void Discard();

 private:
  struct Touched {
    ScanFile file;
    bool is_removed = false;
    std::set<std::string> kept_deletes;  // By id. Its others are replaced.
    Positions rows;
  };

  std::string NewPath(const ScanFile& beside, std::string_view suffix) const;
  void AddDeletes(const ScanFile& file, DataFile deletes);

  Table table_;
  Mode mode_;
  MemoryBudget& memory_;
  DeleteLoader loader_;
  std::vector<DataFile> added_;
  std::map<std::string, Touched> touched_;  // By path.
};

}  // namespace lakepipe::iceberg

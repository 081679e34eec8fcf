#pragma once

#include "iceberg/write/table_writer.h"
#include "keys/change_set.h"
#include "keys/index/run_sorter.h"

namespace lakepipe::keys {

// Makes a ChangeSet in bounded memory, apart from its partial rows. Rows wait for a while, and one that
// another beats meanwhile is never written. Not thread-safe. If it is destroyed before Finish(), its files
// are removed.
class ChangeWriter {
 public:
  ChangeWriter(const iceberg::Table& table, TableKey key, const Spill& spill, MemoryBudget& memory,
               int64_t file_bytes = 0);

  const TableKey& key() const { return key_; }
  bool has_too_many_partial_rows() const { return set_.memory_bytes > 2 * waiting_limit_; }

  // Each row replaces the one before it that has its key.
  void AddInOrder(const std::shared_ptr<arrow::RecordBatch>& rows);

  // Returns the number of its first row. Each then needs AddRow(), or else it is left out.
  int32_t Hold(const std::shared_ptr<arrow::RecordBatch>& rows);
  void AddRow(const Hash& key, std::string_view stamp, const Origin& origin, int32_t number);
  void AddPartialRow(const Hash& key, std::string_view stamp, const Origin& origin, PartialRow row);
  // `new_key` is set if the row goes there.
  void AddDelete(const Hash& key, std::string_view stamp, const Origin& origin, const Hash& new_key);
  void AddLetter(const Change& letter, std::string_view stamp);
  void AddTruncate(const Origin& origin) { set_.truncated_at = origin.offset; }
  // Ends the rows that are held.
  void WriteIfDue();

  ChangeSet Finish();

 private:
  void Wait(const Change& change, std::string_view stamp);
  std::string_view StampAt(size_t index) const {
    return std::string_view(stamps_).substr(index * stamp_bytes_, stamp_bytes_);
  }
  void DropBeaten();
  void Write();

  TableKey key_;
  size_t stamp_bytes_;
  int64_t waiting_limit_;
  iceberg::TableWriter writer_;
  RunSorter sorter_;
  MemoryBudget::Reservation memory_;
  ChangeSet set_;
  int64_t rows_in_order_ = 0;
  int64_t rows_written_ = 0;
  const arrow::RecordBatch* last_partial_batch_ = nullptr;

  // Until a row is written, its change has its number as `place.position`.
  std::vector<Change> waiting_;
  std::string stamps_;
  std::vector<std::shared_ptr<arrow::RecordBatch>> held_;
  int32_t held_rows_ = 0;
  int64_t held_bytes_ = 0;
};

}  // namespace lakepipe::keys

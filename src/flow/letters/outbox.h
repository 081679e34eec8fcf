#pragma once

#include <mutex>

#include "base/memory_budget.h"
#include "flow/position/letter_state.h"
#include "iceberg/catalog/catalog.h"
#include "iceberg/spec/sequence_number.h"
#include "query/source.h"

namespace lakepipe::flow {

// A system table whose rows come to be with the commit to another table. Thread-safe.
//
// The rows are staged in a file outside any table's folder, where no engine looks for orphans, and that
// commit names the file. Only then are they copied here, each with its position and commit, together with a
// mark that keeps them from being added twice.
class Outbox {
 public:
  // Creates the table, or adds the columns that it lacks. Each of `releases` has those that one added.
  Outbox(iceberg::Catalog& catalog, const iceberg::TableName& name,
         const std::vector<std::vector<query::Column>>& releases, MemoryBudget& memory);

  // The last two of its table.
  static std::vector<query::Column> OwnerColumns();
  static std::string StagingFolder(const iceberg::TableMetadata& table);

  iceberg::Table table() const { return table_.catalog->Reload(table_); }
  // A TableWriter for this one writes staged files.
  const iceberg::Table& staging() const { return staging_; }
  // `columns` are all but the owner's, in the layout of their types.
  std::shared_ptr<arrow::RecordBatch> MakeRows(arrow::ArrayVector columns) const;

  // Adds the position's files that are not in the table yet. Those who call at once share a commit.
  void Deliver(const std::string& position_id, const std::vector<LetterFile>& files);
  // The last of the position's commits whose files are, if any.
  iceberg::SequenceNumber LastDelivered(const std::string& position_id) const;
  // Drops those that are.
  void ForgetDelivered(const std::string& position_id, std::vector<LetterFile>& files) const;

 private:
  using Waiting = std::map<std::string, std::vector<LetterFile>>;  // By the position's id.

  void Add(const Waiting& waiting) const;

  iceberg::Table table_;
  iceberg::Table staging_;
  MemoryBudget& memory_;
  std::mutex commit_mutex_;
  std::mutex queue_mutex_;
  Waiting queue_;
};

}  // namespace lakepipe::flow

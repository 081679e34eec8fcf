#pragma once

#include "iceberg/write/row_delta.h"
#include "statements/rows/stream_reads.h"

namespace lakepipe::statements {

// One attempt at changing a table's rows, from one version of it. Not thread-safe.
//
// Its result is as if it had run alone, at its commit. Where each row is judged by itself, files that others
// add meanwhile are worked through before it commits. Otherwise they are a conflict, as is any change to a
// file that loses rows.
class RowChange {
 public:
  // `operation` is "delete", "update" or "merge", whose table properties apply. `layout` lands with the rows.
  RowChange(Invocation& call, const iceberg::Table& base, const std::string& operation,
            iceberg::TableUpdate layout = {});
  RowChange(const RowChange&) = delete;
  RowChange& operator=(const RowChange&) = delete;
  ~RowChange();

  // What rows are written for.
  const iceberg::Table& table() const { return table_; }
  // For the statement's queries, which see the base.
  query::ResolvedTable Resolve(const sql::TableRef& reference, const sql::Query* query = nullptr,
                               const query::Target* target = nullptr) {
    return streams_.Resolve(reference, query, target);
  }

  // `plan` was compiled for table().
  void Insert(const query::Plan& plan);
  // Call one of these three, once.
  void Run(const sql::ChangeRows& change);
  void DeleteAll();
  void DeleteInsertedPartitions();

  using Answer = std::function<Result(const flow::RowCounts&)>;
  // With the statement's receipt. Throws kFenced for a conflict, and then nothing has landed.
  Result Commit(const Answer& answer);

 private:
  using Files = std::vector<iceberg::ScanFile>;

  void Begin(iceberg::Predicate filter, std::function<void(Files)> work);
  void Apply(const sql::ChangeRows& change, const query::Plan& plan, const Files& files);
  Result CommitDelta(const Answer& answer);
  void NoteReadsOfTable(std::span<const std::shared_ptr<query::Source>> sources);
  iceberg::FileChange Rebase(const iceberg::Table& head, const std::vector<iceberg::Manifest>& manifests);

  Invocation& call_;
  iceberg::Table base_;
  iceberg::TableUpdate layout_;
  iceberg::Table table_;
  bool is_serializable_;
  StreamReads streams_;
  iceberg::RowDelta delta_;
  flow::RowCounts counts_;
  bool empties_table_ = false;
  bool may_have_landed_ = false;

  iceberg::ScanPlanner planner_;
  std::map<std::string, iceberg::ScanFile> seen_;  // By path.
  std::function<void(Files)> work_;
  bool is_row_wise_ = true;
  bool reads_table_again_ = false;
};

// Calls `attempt` with the table's newest version until it meets no conflict, unless an earlier attempt at
// the request has landed. After a conflict, maintenance waits, and after a second the table's flows too.
Result UntilNoConflict(Invocation& call, const iceberg::Table& table,
                       const std::function<Result(const iceberg::Table& base)>& attempt);

}  // namespace lakepipe::statements

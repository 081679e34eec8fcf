#pragma once

#include "flow/spec.h"
#include "query/sources/record_source.h"

namespace lakepipe::flow {

using Records = std::span<const kafka::Record>;

// Runs a flow's query over records, and separates the bad ones from the rest. Not thread-safe.
class Transformer {
 public:
  struct Outcome {
    std::vector<std::shared_ptr<arrow::RecordBatch>> rows;  // None of them from a rejected record.
    query::Rejections rejections;
    int64_t filtered = 0;  // Good records that gave no row. Unknown, so 0, for a query over the whole batch.
  };

  Transformer(query::Engine& engine, const Spec& spec, const iceberg::Table& target);

  bool needs_whole_batch() const { return plan_.needs_whole_batch; }
  bool reads_tables() const { return plan_.sources.size() > 1; }
  // Brings joined tables up to date.
  void Refresh();
  // Throws for an error that belongs to no record.
  Outcome Apply(Records records);

 private:
  Outcome ApplyToBatch(Records records);
  std::vector<std::shared_ptr<arrow::RecordBatch>> Run(query::PreparedQuery& query, Records records,
                                                       query::Rejections& rejections);
  void RunSingling(query::PreparedQuery& query, Records all, Records part, Outcome& outcome);
  void KeepAccepted(const std::vector<std::shared_ptr<arrow::RecordBatch>>& batches, size_t records,
                    const query::Rejections& rejections, Outcome& outcome) const;

  query::Engine& engine_;
  query::Plan plan_;
  std::shared_ptr<query::RecordSource> input_;
  std::shared_ptr<arrow::Schema> schema_;
  std::optional<query::PreparedQuery> query_;
};

}  // namespace lakepipe::flow

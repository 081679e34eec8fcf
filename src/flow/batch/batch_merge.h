#pragma once

#include "flow/batch/changed_rows.h"
#include "flow/batch/transformer.h"

namespace lakepipe::flow {

// Runs a pipe's MERGE on one batch, against the head that it is to be committed on. It reads only the files
// that can hold a value which ON compares with the batch's. Not thread-safe.
class BatchMerge {
 public:
  BatchMerge(const Services& services, const Spec& spec, const iceberg::Table& target,
             std::vector<kafka::Record> records);

  // Runs it again only if the files that it can touch have changed. Throws kBadValue for an error that no
  // single record causes.
  iceberg::FileChange Against(const iceberg::Table& head, const std::vector<iceberg::Manifest>& manifests);

  // These are as of the last call.
  const iceberg::RowDelta& delta() const { return *run_.delta; }
  const RowCounts& counts() const { return run_.counts; }
  bool overwrites() const { return run_.overwrites; }
  int64_t filtered() const { return source_.filtered; }
  const std::vector<kafka::Record>& records() const { return records_; }
  const query::Rejections& rejections() const { return rejections_; }

  // For a run that certainly was not committed.
  void Discard() { run_.Discard(); }

 private:
  struct Run {
    std::pair<int, int> layout;  // The schema's id, and the format's version.
    iceberg::ScanPlanner planner;
    std::vector<iceberg::ScanFile> files;
    std::unique_ptr<iceberg::RowDelta> delta;
    RowCounts counts;
    bool overwrites = false;

    void Discard() const {
      if (delta) delta->Discard();
    }
  };

  void ReadSource();
  Run Merge(const iceberg::Table& head, const RowBatches& rows) const;
  void RejectFailing(const iceberg::Table& head, std::span<const int32_t> some);
  Transformer::Outcome Transform(std::span<const int32_t> some);

  const Services& services_;
  const Spec& spec_;
  Transformer transformer_;
  std::vector<kafka::Record> records_;
  query::Rejections rejections_;
  std::vector<int32_t> good_;  // The others.
  Transformer::Outcome source_;
  Run run_;
};

}  // namespace lakepipe::flow

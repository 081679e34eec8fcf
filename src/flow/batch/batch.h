#pragma once

#include "flow/batch/transformer.h"
#include "flow/letters/dead_letters.h"
#include "flow/position/position.h"
#include "iceberg/write/table_writer.h"

namespace lakepipe::flow {

// Everything that one commit adds. Its files are durable, and no table names them yet.
struct Batch {
  std::vector<Segment> segments;
  std::optional<Claim> claim;  // In a cluster, the one under which they were read.
  std::vector<iceberg::DataFile> files;
  std::vector<iceberg::DataFile> letter_files;
  int64_t last_timestamp_ms = -1;
  int64_t input_bytes = 0;
  Counts counts;
  std::string first_rejection;  // Which record, and why.

  void Merge(Batch other);
  // For a batch that certainly was not committed, and never will be.
  void Discard(iceberg::FileIo& io, const DeadLetters& dead_letters) const;
};

// One worker's part of a batch, while it grows. Not thread-safe.
class BatchWriter {
 public:
  BatchWriter(const Services& services, const Spec& spec, const iceberg::Table& target);

  bool started() const { return batch_.counts.read > 0; }
  int64_t input_bytes() const { return batch_.input_bytes; }
  void Add(Records records, const Transformer::Outcome& outcome);
  void AddSegment(const Segment& segment) { batch_.segments.push_back(segment); }
  Batch Finish();

 private:
  void AddLetters(Records records, const query::Rejections& rejections);

  const Services& services_;
  const Spec& spec_;
  iceberg::TableWriter rows_;
  std::optional<iceberg::TableWriter> letters_;
  Batch batch_;
};

// "topic 'orders' partition 3 offset 17: the reason"
std::string DescribeRejection(const std::string& topic, const kafka::Record& record,
                              const std::string& reason);
// Fills in a job's figures from the commit that made `committed`.
void ReportCommit(store::Job& job, const std::vector<iceberg::DataFile>& files,
                  const iceberg::Table& committed);

}  // namespace lakepipe::flow

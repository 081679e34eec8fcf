#pragma once

#include "flow/batch/batch.h"
#include "flow/position/position_commit.h"

// Commits a batch's rows together with a position, in the way that its flow and table ask for: as an append,
// as changes by key, or through a MERGE.
namespace lakepipe::flow {

// What only the head of an attempt could decide.
struct Settled {
  Counts counts;  // To be added to the batch's.
  std::vector<kafka::Record> records;
  query::Rejections rejections;  // Of those. They are not counted yet.
  int64_t rejected_at = 0;
  std::vector<LetterId> superseded;
};

// `change` runs at each attempt, and must ask for the flow's position. If it throws, nothing has landed.
// After any other exception the commit may have.
Committed CommitRows(const Services& services, const Spec& spec, const iceberg::Table& target, Action action,
                     const Batch& batch, keys::KeyedLetters& letters,
                     const std::function<void(PositionChange&, const Settled&)>& change);

}  // namespace lakepipe::flow

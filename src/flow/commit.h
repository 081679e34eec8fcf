#pragma once

#include "flow/batch.h"

namespace lakepipe::flow {

// Publishes the batch's rows, its offsets and the names of its dead letters' files as one snapshot, and
// returns the new position. `target` is the version that the files were written for. Fails with
//   kFenced    The position is not where the batch starts, or its epoch or claim has passed. The files are
//              removed.
//   kBadValue  It is one error batch too many. The files are removed.
//   others     It may have landed. The files stay; go on from whatever position the table has.
Position CommitBatch(const Services& services, const Spec& spec, const iceberg::Table& target, int64_t epoch,
                     const Batch& batch, store::Job& job);

}  // namespace lakepipe::flow

#pragma once

#include "flow/position.h"
#include "flow/spec.h"
#include "iceberg/append.h"

// A dead letter is open until a replay has run it through the query without an error.
namespace lakepipe::flow {

// The position's open letters, with the columns of DeadLetters::Columns().
std::shared_ptr<query::Source> OpenLetters(const Services& services, const iceberg::Table& target,
                                           const std::string& key);

struct ReplayResult {
  int64_t closed = 0;
  int64_t rows_inserted = 0;
  int64_t still_open = 0;
  std::string first_error;
};

// Adds to what the replay's commit records.
using ReplayStamper = std::function<void(const iceberg::Table& head, const ReplayResult&, iceberg::Stamp&)>;

// Loads the open letters that now pass. Their rows and the fact that they are closed land in one commit, so
// no crash or second replay can load them twice. It can run beside the flow.
ReplayResult Replay(const Services& services, const Spec& spec, store::Job& job,
                    const ReplayStamper& stamper);

}  // namespace lakepipe::flow

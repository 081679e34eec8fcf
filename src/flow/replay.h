#pragma once

#include "flow/spec.h"
#include "iceberg/write/append.h"

// A dead letter is open until a replay has run it through the query without an error, or it is discarded.
namespace lakepipe::flow {

struct Closed {
  int64_t closed = 0;
  int64_t rows_inserted = 0;
  int64_t still_open = 0;
  std::string first_error;
};

// Adds to what the commit records.
using ClosingAnnotator =
    std::function<void(const iceberg::Table& head, const Closed&, iceberg::Annotations&)>;

// Loads the open letters that now pass. Their rows and the fact that they are closed land in one commit, so
// no crash or second replay can load them twice. It can run beside the flow.
Closed Replay(const Services& services, const Spec& spec, store::Job& job, const ClosingAnnotator& annotate);

// Plans a query over the letters that gives the three numbers of a LetterId.
using LetterChoice = std::function<query::Plan(const query::ResolvedTable& letters)>;
// Closes the chosen letters without loading them.
Closed Discard(const Services& services, const Spec& spec, const LetterChoice& choice, store::Job& job,
               const ClosingAnnotator& annotate);

}  // namespace lakepipe::flow

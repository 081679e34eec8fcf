#pragma once

#include "base/error.h"
#include "iceberg/spec/metadata.h"
#include "iceberg/spec/table.h"

// What became of a commit whose answer was no success. Files may be removed only for one that is known not to
// land.
namespace lakepipe::iceberg {

enum class Fate {
  kLanded,
  kBeaten,   // Another commit has taken its place in the table's history, so it never can land.
  kAbsent,   // No commit has taken that place yet.
  kUnknown,  // One has, and the table no longer shows which.
};

// `head` was loaded after the answer. It need not list more than its current snapshot, as in Nessie.
Fate FateOf(const Snapshot& sent, const Table& head);

// From Catalog::Commit(), for a commit that has not landed and never will.
struct CommitRefused : Error {
  explicit CommitRefused(const Error& reason) : Error(reason) {}
};

}  // namespace lakepipe::iceberg

#pragma once

#include <arrow/type_fwd.h>

#include "statements/core/request.h"

// Rows as Spark Connect sends and takes them: Arrow's stream format, in Spark's types.
namespace lakepipe::server::connect {

// Rows as Spark's clients take them: an Arrow IPC stream of exactly one batch, in Spark's Arrow types.
// `batches` have the layout of query::ArrowType. There may be none.
std::string EncodeRows(const std::vector<query::Column>& columns, const arrow::RecordBatchVector& batches);
// For the answer to a change, which has only strings and integers.
std::string EncodeRows(const statements::Result& result);

// Checks the bytes, since they come from a client.
query::ResolvedTable DecodeRows(const std::string& bytes);

}  // namespace lakepipe::server::connect

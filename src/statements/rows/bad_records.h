#pragma once

#include "planning/sources/kafka_input.h"
#include "statements/core/invocation.h"

// A one-off statement has no dead letters, so it finds a topic's bad records before its query meets them.
namespace lakepipe::statements {

// Honours argument 11 of read_kafka in a one-off statement. The records of `reference` are tried on `query`
// before it gets them, and those that would make it fail are passed over, with a warning.
query::RecordFilter PassOverBadRecords(Invocation& call, const sql::Query& query, const query::Target* target,
                                       const sql::TableRef& reference, const planning::KafkaInput& input);

// The same test, for a statement that the first bad record fails.
query::RecordFilter RefuseBadRecords(Invocation& call, const sql::Query& query, const query::Target* target,
                                     const sql::TableRef& reference, const planning::KafkaInput& input);

}  // namespace lakepipe::statements

#pragma once

#include "planning/core/environment.h"
#include "planning/sources/kafka_input.h"
#include "store/flow.h"

// Checks the INSERT of a new flow where the user wrote it, so that errors point there. It stores nothing. The
// two spellings differ in what they may read and write, and here alone.
namespace lakepipe::planning {

struct CheckedBody {
  KafkaInput input;
  std::optional<iceberg::Table> table;  // Nothing for a sink whose table the first pipeline is to create.
  query::Plan plan;
  std::vector<sql::ColumnDefinition> columns;  // That the table has, or will have.
};

// Fills in the source, the query and the target of `flow`, which must have its name, spelling and settings.
// If a flow of that name is stored, it is held against that one, as its replacement. The first read of a
// decoding read_kafka asks Kafka for the value's type.
CheckedBody ReadFlowBody(const Environment& environment, const sql::FlowBody& body, store::Flow& flow);

// Throws unless `replacement`, which has the id of `old`, can go on from that one's position. `old` is read
// without the drafts. `topic_id` is what the replacement's brokers say, and counts only if they are others.
void RequireSamePosition(const Environment& environment, const store::Flow& old,
                         const store::Flow& replacement, const std::string& topic_id);

// `text` with each of the query's tables under its full name. `text_begin` is where the spans have it.
std::string WithFullNames(std::string text, size_t text_begin, const sql::Query& query,
                          const query::Settings& settings);

}  // namespace lakepipe::planning

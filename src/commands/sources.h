#pragma once

#include "commands/connector_options.h"
#include "commands/kafka_input.h"
#include "flow/start.h"

namespace lakepipe::commands {

// Kafka sources: CREATE TABLE ... WITH (connector = 'kafka').

// Checks everything that needs no broker, and fills in the columns that the format implies.
void CheckSource(Invocation& call, store::Connector& source, const ConnectorOptions& options);

// Where a new pipeline starts.
flow::Reset StartOf(const store::Connector& source);
bool HasEnd(const store::Connector& source);

// For a one-off statement: all that the topic holds now.
query::ResolvedTable ReadSource(Invocation& call, const KafkaInput& input,
                                const std::shared_ptr<kafka::Broker>& broker);

}  // namespace lakepipe::commands

#pragma once

#include "flow/position/start.h"
#include "statements/core/invocation.h"

// What the creator of a flow or a table stream should know of where it starts. None of these fails for want
// of an answer from Kafka.
namespace lakepipe::statements {

void WarnOfPassedRecords(Invocation& call, kafka::Broker& broker, const kafka::Topic& topic,
                         const flow::Position& start, const std::string& how_to_load_them);
void WarnOfGroupMembers(Invocation& call, kafka::Broker& broker, const std::string& group);
void WarnOfOverlaps(Invocation& call, const iceberg::Table& table, const flow::Position& position);

// For a time that is likely to be in another unit: it warns of one before 1973 or in the future, and refuses
// one after the year 9999.
void CheckStartTime(Invocation& call, std::string_view option, const flow::Reset& start);

}  // namespace lakepipe::statements

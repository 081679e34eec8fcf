#pragma once

#include "flow/position/position.h"
#include "kafka/broker.h"

// Holds a position against what Kafka has now.
namespace lakepipe::flow {

// By the id, where both have one.
bool IsSameTopic(const Position& position, const kafka::Topic& topic);

// These throw kDataLoss, and name what is gone.
void CheckSameTopic(const Position& position, const kafka::Topic& topic);
void CheckStillInLog(const Position& position, kafka::Broker& broker, const kafka::Topic& topic,
                     Deadline deadline);

// The partitions whose log was cut below the position, each with the offset at which the old and the new log
// part.
kafka::Offsets FindTruncations(const Position& position, kafka::Broker& broker, Deadline deadline);

// Empty, unless retention is at work in a partition and has nearly reached a large backlog. `lags` says how
// many offsets of each partition are not loaded yet.
std::string RetentionWarning(const Position& position, const kafka::Offsets& lags, kafka::Broker& broker);

}  // namespace lakepipe::flow

#pragma once

#include "flow/position/position.h"
#include "kafka/broker.h"

// Records that reach one table twice, each time exactly once: through two flows, or before and after a reset.
namespace lakepipe::flow {

struct Overlap {
  std::string loader;  // Such as "lakepipe.public.orders", or a position's key where it has no name.
  std::vector<Segment> segments;
};

// What the table has already, of the offsets that `position` has yet to load.
std::vector<Overlap> ComingOverlaps(const iceberg::Table& table, const Position& position);
// What both the position under `key` and another of the table's have loaded.
std::vector<Overlap> PastOverlaps(const iceberg::Table& table, const std::string& key,
                                  const Position& position);

// Whether the two are the same topic of the same Kafka cluster, by its id, or else by the brokers' addresses.
bool IsSameSource(const Position& position, const kafka::Topic& topic, const std::string& brokers);
bool ShareABroker(const std::string& brokers, const std::string& others);

}  // namespace lakepipe::flow

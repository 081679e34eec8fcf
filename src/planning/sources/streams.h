#pragma once

#include "flow/letters/dead_letters.h"
#include "flow/position/position.h"
#include "planning/core/environment.h"
#include "query/sources/sources.h"

// A table stream's position is held by the table that last took rows from it.
namespace lakepipe::planning {

std::string PositionKey(const store::Stream& stream);
flow::Position CurrentPosition(const Environment& environment, flow::DeadLetters& dead_letters,
                               const store::Stream& stream);

// What lies between the position and the topic's present end.
query::TopicRanges Unread(const store::Stream& stream, const flow::Position& position, kafka::Broker& broker);

// Takes the position out of the table that holds it, so that nothing there can still commit, and saves it
// for `next_holder`. The definitions must be locked.
void MovePosition(const Environment& environment, store::Stream& stream, const store::TableLink& next_holder);

}  // namespace lakepipe::planning

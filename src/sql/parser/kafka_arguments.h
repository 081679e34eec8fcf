#pragma once

#include "sql/ast.h"

// read_kafka's arguments by name.
namespace lakepipe::sql {

// Puts the arguments of read_kafka in their places, with defaults for those that are left out. `call.names`
// has a name for each, which is empty for one that goes by position.
void PlaceKafkaArguments(Expr& call);

}  // namespace lakepipe::sql

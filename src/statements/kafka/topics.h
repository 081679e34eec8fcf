#pragma once

#include "statements/core/invocation.h"

// DESCRIBE TOPIC: what its messages hold, and a script that would load them.
namespace lakepipe::statements {

ResolvedTable DescribeTopic(Invocation& call, const sql::Show& show);
ResolvedTable ShowTopics(Invocation& call, const sql::Show& show);

// All of a topic's columns, with other names for those whose own a table cannot have.
std::string SelectList(formats::ValueType columns);

}  // namespace lakepipe::statements

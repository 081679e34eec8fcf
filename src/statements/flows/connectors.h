#pragma once

#include "statements/core/invocation.h"

// CREATE [OR REPLACE] and DROP of sources and sinks.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::CreateConnector& statement);
void WarnIfDifferent(Invocation& call, const sql::CreateConnector& statement);
void DropConnector(Invocation& call, const sql::Drop& drop);

// Checks the statement, and gives what it would store. It may ask a broker, a registry or a catalog.
store::Connector ReadConnector(Invocation& call, const sql::CreateConnector& statement,
                               store::Definition definition);
// The kind of whatever else has its name, or nothing. A sink may have the name of its table.
std::string_view KindInTheWay(Invocation& call, const store::Connector& connector, bool replaces);

}  // namespace lakepipe::statements

#pragma once

#include "server/api/openapi.h"
#include "sql/statement.h"

// The statements that the routes of the native API stand for. They are built, never written as SQL and
// parsed.
namespace lakepipe::server {

struct Change {
  sql::Statement statement;
  std::string description;  // As SQL, for the history and the receipt.
};

// Nothing for a route that changes nothing. Positions in its errors are within the body's `query`.
std::optional<Change> ChangeFor(const Route& route);

}  // namespace lakepipe::server

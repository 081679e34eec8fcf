#pragma once

#include <nlohmann/json.hpp>

#include "server/openapi.h"

namespace lakepipe::server {

struct ApiStatement {
  std::string sql;
  size_t query_start = std::string::npos;  // Where the request's own SQL begins in it.
};

// The statement that a route of the native API stands for. Empty if it changes nothing.
ApiStatement StatementFor(const Route& route);

}  // namespace lakepipe::server

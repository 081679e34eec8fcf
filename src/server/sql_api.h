#pragma once

#include "base/error.h"
#include "commands/service.h"

// The JSON of POST /api/v1/sql.
namespace lakepipe::server {

struct Reply {
  int status = 200;
  std::string body;
};

Reply HandleSql(commands::Service& service, std::string_view body);
// With a line and column, if the error has a position in `sql`.
Reply ErrorReply(const Error& error, std::string_view sql = "");

}  // namespace lakepipe::server

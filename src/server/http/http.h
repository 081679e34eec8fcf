#pragma once

#include <map>
#include <memory>

#include "base/error.h"
#include "base/json.h"

namespace lakepipe::server {

// What the routes see of HTTP.
struct HttpRequest {
  std::string method;
  std::string path;  // As sent, with its escapes.
  std::map<std::string, std::string> parameters;
  std::string idempotency_key;
  std::string body;
  std::string user;
};

struct Reply {
  int status = 200;
  std::string body;
  std::shared_ptr<const void> memory;  // What counts the body towards the memory limit, until it is sent.
};

// With a line and column, if the error has a position in `sql`.
Reply ErrorReply(const Error& error, std::string_view sql = "");

std::string Dump(const Json& json);

}  // namespace lakepipe::server

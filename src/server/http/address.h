#pragma once

#include <string>

// Where the server listens, as a user writes it.
namespace lakepipe::server {

struct Address {
  std::string host;
  int port = 0;  // 0 takes any free one.

  // "host:port", or "[::1]:port".
  static Address Parse(const std::string& text);
  bool is_loopback() const;
  std::string ToString() const;
};

// Whose name a caller's work goes under, when callers do not identify themselves: the user who runs the
// server.
const std::string& ServerUser();

}  // namespace lakepipe::server

#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/error.h"

namespace lakepipe {

struct AwsSigning {
  std::string region;
  std::string service;
  std::string key_id;
  std::string secret;
  std::string session_token;
};

struct HttpCall {
  std::string method = "GET";
  std::string url;
  std::map<std::string, std::string> headers;
  std::string body;
  std::optional<AwsSigning> signing;
};

struct HttpAnswer {
  int status = 0;  // 0 if none came. The body then says why.
  std::string body;
  std::optional<std::chrono::milliseconds> retry_after;
  // A connection that had been kept open broke, and the request went again. Both may have been carried out.
  bool was_sent_twice = false;
};

// Keeps connections open between calls, and follows no redirect. Thread-safe.
class HttpClient {
 public:
  HttpClient();
  ~HttpClient();

  HttpAnswer Send(const HttpCall& call);

 private:
  struct Connection;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

// An http or https URL without its last slash. `option` names it in the error.
std::string CheckedUrl(std::string_view url, std::string_view option);

}  // namespace lakepipe

#pragma once

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "iceberg/io/s3.h"

namespace lakepipe::iceberg {

// Talks to a REST catalog: its configuration, its ways to sign in, and its paging. Thread-safe.
class RestClient {
 public:
  struct Answer {
    int status = 0;
    Json body;
    std::string problem;  // Unless the status is a success.

    bool ok() const { return status >= 200 && status < 300; }
  };

  explicit RestClient(const Properties& settings);

  // The local settings with the server's defaults and overrides. Throws kCatalogUnavailable.
  const Properties& settings();

  // `path` follows the prefix. `token`, if any, replaces the catalog's.
  Answer Call(const std::string& method, const std::string& path, const Json& body = nullptr,
              const std::string& token = "");
  // The items under `key` of every page. None if the list does not exist.
  Json List(const std::string& path, const std::string& key);

  std::string NamespacePath(const std::string& name);
  [[noreturn]] void Fail(std::string_view action, const Answer& answer) const;

 private:
  Answer Send(const Properties& settings, HttpCall call, const std::string& token);
  std::string Bearer(const Properties& settings);

  Properties local_;
  HttpClient http_;
  AwsKeys signing_keys_;

  std::mutex settings_mutex_;
  std::optional<Properties> settings_;

  std::mutex token_mutex_;
  std::string token_;
  SteadyClock::time_point renew_token_at_;
};

}  // namespace lakepipe::iceberg

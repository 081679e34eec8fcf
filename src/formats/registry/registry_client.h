#pragma once

#include "base/http_client.h"
#include "base/json.h"
#include "base/secrets/oauth.h"

namespace lakepipe::formats {

// Where a schema registry is, and how to log in.
struct RegistryAccess {
  std::string url;
  std::map<std::string, std::string> headers;
  std::optional<OAuthClient> oauth;  // Its tokens take the place of an Authorization header.

  auto operator<=>(const RegistryAccess&) const = default;
};

// Asks a registry for schemas, and tells its answers apart. Thread-safe.
class RegistryClient {
 public:
  struct Answer {
    enum Kind {
      kSchema,
      kMissing,  // The registry itself says so.
      kForbidden,
      kNoRoute,  // From a registry that lacks the route, a wrong URL, or a proxy.
    };
    Kind kind = kSchema;
    int status = 0;
    std::shared_ptr<const Json> schema;  // With its type, references and so on.
  };

  explicit RegistryClient(RegistryAccess access);

  const std::string& url() const { return access_.url; }
  // Waits out a short limit on the rate of requests. Throws kRegistryUnavailable for any other answer.
  Answer Get(const std::string& path);
  // For an answer that the caller cannot do with.
  Error Failure(int status) const;

 private:
  HttpAnswer Send(const std::string& path);

  const RegistryAccess access_;
  std::optional<TokenCache> tokens_;
  HttpClient http_;
};

}  // namespace lakepipe::formats

#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "base/error.h"

// Bearer tokens that expire, and OAuth's way to get them.
namespace lakepipe {

struct BearerToken {
  std::string value;
  int64_t expires_at_ms = 0;
};

// Keeps a token for half of its life, so that whoever is given it has time to use it. Thread-safe.
class TokenCache {
 public:
  explicit TokenCache(std::function<BearerToken()> fetch) : fetch_(std::move(fetch)) {}

  // Blocks. Throws what `fetch` threw, unless the last token is still good.
  BearerToken Get();
  // For one that was turned down before its time.
  void Forget();

 private:
  std::function<BearerToken()> fetch_;
  std::mutex mutex_;
  BearerToken token_;
  int64_t renew_at_ms_ = 0;
};

struct OAuthClient {
  std::string token_url;
  std::string id;
  std::string secret;
  std::string scope;

  auto operator<=>(const OAuthClient&) const = default;
};

// By the grant for client credentials. Throws an Error with the code `failure`.
BearerToken RequestToken(const OAuthClient& client, ErrorCode failure);

}  // namespace lakepipe

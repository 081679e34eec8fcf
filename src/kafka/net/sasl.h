#pragma once

#include <functional>
#include <memory>

#include "base/secrets/oauth.h"
#include "kafka/settings.h"

namespace lakepipe::kafka {

// Sends one message of a mechanism, and returns the broker's.
using SaslExchange = std::function<std::string(std::string_view)>;

// The tokens for OAUTHBEARER, from a token endpoint or for MSK. Null for any other mechanism. All clients
// with the same settings share them.
std::shared_ptr<TokenCache> TokensFor(const ClientSettings& settings);

// Logs in by PLAIN, SCRAM or OAUTHBEARER. Thread-safe.
class SaslClient {
 public:
  // `settings` must outlive it.
  explicit SaslClient(const ClientSettings& settings) : settings_(settings), tokens_(TokensFor(settings)) {}

  static bool Supports(const ClientSettings& settings);
  std::string mechanism() const { return settings_.Text("sasl.mechanism"); }
  // Blocks. Throws kKafkaUnavailable.
  void LogIn(const SaslExchange& exchange);

 private:
  void PresentToken(const SaslExchange& exchange);

  const ClientSettings& settings_;
  std::shared_ptr<TokenCache> tokens_;
};

// RFC 5802. `digest` is OpenSSL's name for it, and `nonce` is printable and has no comma.
void LogInByScram(const std::string& digest, std::string_view user, std::string_view password,
                  const std::string& nonce, const SaslExchange& exchange);

}  // namespace lakepipe::kafka

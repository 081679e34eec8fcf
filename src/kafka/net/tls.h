#pragma once

#include <openssl/ssl.h>

#include "base/handle.h"
#include "kafka/settings.h"

namespace lakepipe::kafka {

using Bio = Handle<BIO, BIO_free_all>;

// The ssl.* settings, with the meaning that librdkafka gives them. Thread-safe.
class TlsContext {
 public:
  // Throws kKafkaUnavailable for a certificate or key that cannot be loaded.
  explicit TlsContext(const ClientSettings& settings);

  // A filter whose handshake accepts only a certificate for `host`.
  Bio NewFilter(const std::string& host) const;

 private:
  void Trust(const ClientSettings& settings);
  void Identify(const ClientSettings& settings);
  void LoadKeyStore(const std::string& path, const std::string& password);

  Handle<SSL_CTX, SSL_CTX_free> context_;
  bool checks_host_;
};

// Takes this thread's last error from OpenSSL. Empty if there is none.
std::string TakeTlsProblem();

}  // namespace lakepipe::kafka

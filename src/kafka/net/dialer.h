#pragma once

#include "kafka/net/sasl.h"
#include "kafka/net/socket.h"

namespace lakepipe::kafka {

// A socket that is ready for requests.
struct Session {
  std::unique_ptr<Socket> socket;
  // No request may start later, since the broker ends a login that has grown old.
  SteadyClock::time_point renew_at = SteadyClock::time_point::max();
};

// Connects to one cluster's brokers. Its calls block, and throw as a Socket does, or NeedsLibrary.
// Thread-safe.
class Dialer {
 public:
  explicit Dialer(ClientSettings settings) : settings_(std::move(settings)) {}

  // Why these settings need librdkafka's reader. Empty if they do not.
  static std::string Obstacle(const ClientSettings& settings);

  Session Dial(const Address& address, const std::stop_token& stop);
  // From the first broker that answers, among `known` and the bootstrap servers.
  TopicMetadata FetchMetadata(const std::string& topic, std::vector<Address> known,
                              const std::stop_token& stop);

 private:
  Session Dial(const Address& address, const Patience& patience);
  const TlsContext* Tls();
  void LogIn(Session& session, const Address& address, const Patience& patience);

  const ClientSettings settings_;
  SaslClient sasl_{settings_};
  std::mutex mutex_;
  std::optional<TlsContext> tls_;
  std::optional<Address> informant_;  // Gave the last metadata.
};

// "host", "host:9092", "[::1]:9092" or "SSL://host:9092".
Address ParseAddress(std::string_view text);

}  // namespace lakepipe::kafka

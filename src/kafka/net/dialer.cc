#include "kafka/net/dialer.h"

#include <algorithm>

#include "base/text.h"
#include "kafka/protocol/wire.h"

namespace lakepipe::kafka {
namespace {

constexpr int64_t kSetupMillis = 30'000;
// Any broker can tell the metadata, so a silent one is soon given up, and gets longer only if all are silent.
constexpr int64_t kFirstMetadataMillis = 2000;

bool UsesSasl(const ClientSettings& settings) {
  return Lower(settings.Text("security.protocol")).starts_with("sasl");
}

void RequireAccepted(WireReader& response, Api api, const Address& address) {
  const BrokerError error{response.Int16()};
  if (error == BrokerError::kNone) return;
  const std::string_view told = api.key == kSaslAuthenticate.key ? response.String() : "";
  throw Error(kKafkaUnavailable, "SASL authentication at {} failed: {}", address.ToString(),
              Excerpt(told.empty() ? Explain(error) : told, 300))
      .Hint("Check sasl.mechanism and the credentials");
}

}  // namespace

Address ParseAddress(std::string_view text) {
  if (const size_t scheme = text.find("://"); scheme != std::string_view::npos)
    text.remove_prefix(scheme + 3);
  text = text.substr(0, text.find('/'));
  const size_t colon = text.rfind(':');
  const bool has_port =
      colon != std::string_view::npos && (text.find(':') == colon || text[colon - 1] == ']');
  std::string_view host = has_port ? text.substr(0, colon) : text;
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {std::string(host.empty() ? "localhost" : host),
          std::string(has_port ? text.substr(colon + 1) : "9092")};
}

std::string Dialer::Obstacle(const ClientSettings& settings) {
  if (settings.prefers_library_reader) return "lakepipe.reader says so";
  if (settings.Text("ssl.ca.location") == "probe") return "it probes for the trusted certificates";
  if (UsesSasl(settings) && !SaslClient::Supports(settings))
    return "it logs in by " + settings.Text("sasl.mechanism");
  return "";
}

const TlsContext* Dialer::Tls() {
  if (!Lower(settings_.Text("security.protocol")).ends_with("ssl")) return nullptr;
  const std::scoped_lock lock(mutex_);
  if (!tls_) tls_.emplace(settings_);
  return &*tls_;
}

Session Dialer::Dial(const Address& address, const std::stop_token& stop) {
  return Dial(address,
              {Deadline(Millis(settings_.Number("socket.connection.setup.timeout.ms", kSetupMillis))), stop});
}

Session Dialer::Dial(const Address& address, const Patience& patience) {
  Session session{std::make_unique<Socket>(address, settings_, Tls(), patience)};
  const std::string versions = session.socket->Call(kApiVersions, "", patience);
  if (!Serves(versions, kFetch) || !Serves(versions, kMetadata) ||
      (UsesSasl(settings_) && !Serves(versions, kSaslAuthenticate)))
    throw NeedsLibrary("the broker does not speak the protocol of Kafka 2.8");
  if (UsesSasl(settings_)) LogIn(session, address, patience);
  return session;
}

void Dialer::LogIn(Session& session, const Address& address, const Patience& patience) {
  const std::string greeting =
      session.socket->Call(kSaslHandshake, WireWriter().String(sasl_.mechanism()).bytes(), patience);
  WireReader handshake(greeting);
  RequireAccepted(handshake, kSaslHandshake, address);
  sasl_.LogIn([&](std::string_view message) {
    constexpr int64_t kLongestLifetimeMillis = int64_t{1} << 40;
    const auto sent_at = SteadyClock::now();
    const std::string body =
        session.socket->Call(kSaslAuthenticate, WireWriter().Sized(message).bytes(), patience);
    WireReader response(body);
    RequireAccepted(response, kSaslAuthenticate, address);
    response.String();
    std::string answer(response.Take(response.Read<uint32_t>()));
    if (const int64_t lifetime = std::min(response.Int64(), kLongestLifetimeMillis); lifetime > 0)
      session.renew_at = sent_at + Millis(lifetime * 85 / 100);
    return answer;
  });
}

TopicMetadata Dialer::FetchMetadata(const std::string& topic, std::vector<Address> known,
                                    const std::stop_token& stop) {
  for (const std::string& server : SplitList(settings_.brokers)) {
    if (const Address address = ParseAddress(server); !std::ranges::contains(known, address))
      known.push_back(address);
  }
  {
    // They take turns, so that one which is cut off from its cluster cannot mislead us for long.
    const std::scoped_lock lock(mutex_);
    if (const auto last = std::ranges::find(known, informant_); last != known.end())
      std::ranges::rotate(known, last + 1);
  }
  std::string problem;
  for (const int64_t millis :
       {kFirstMetadataMillis, settings_.Number("socket.connection.setup.timeout.ms", kSetupMillis)}) {
    for (const Address& address : known) {
      if (stop.stop_requested()) break;
      try {
        const Patience patience{Deadline(Millis(millis)), stop};
        const std::string body =
            Dial(address, patience).socket->Call(kMetadata, MetadataRequest(topic), patience);
        const std::scoped_lock lock(mutex_);
        informant_ = address;
        return ParseMetadata(body, topic);
      } catch (const Disconnected& failure) {
        problem = failure.reason;
      }
    }
  }
  throw Disconnected(problem);
}

}  // namespace lakepipe::kafka

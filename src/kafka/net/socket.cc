#include "kafka/net/socket.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>

#include <csignal>
#include <system_error>

#include "base/limits.h"
#include "base/text.h"
#include "kafka/protocol/wire.h"

namespace lakepipe::kafka {
namespace {

// Beside a response's first batch, which the limit is about.
constexpr size_t kResponseSlackBytes = 64 * limits::kMiB;

std::string SystemProblem(int code) { return std::generic_category().message(code); }

std::vector<const addrinfo*> ListOf(const addrinfo* first) {
  std::vector<const addrinfo*> all;
  for (; first != nullptr; first = first->ai_next) all.push_back(first);
  return all;
}

void Configure(int descriptor, const ClientSettings& settings) {
  const auto set = [&](int level, int option, int64_t number) {
    const auto value = static_cast<int>(number);
    if (value > 0) setsockopt(descriptor, level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, settings.Flag("socket.keepalive.enable", true) ? 1 : 0);
  set(SOL_SOCKET, SO_RCVBUF, settings.Number("socket.receive.buffer.bytes", 0));
  set(SOL_SOCKET, SO_SNDBUF, settings.Number("socket.send.buffer.bytes", 0));
}

}  // namespace

Socket::Socket(const Address& address, const ClientSettings& settings, const TlsContext* tls,
               const Patience& patience)
    : address_(address),
      client_id_(settings.Text("client.id", "lakepipe").substr(0, INT16_MAX)),
      most_response_bytes_(MostMessageBytes(settings) + kResponseSlackBytes) {
  // OpenSSL writes to sockets in a way that raises it.
  [[maybe_unused]] static const auto kFormerHandler = std::signal(SIGPIPE, SIG_IGN);
  Connect(settings, patience);
  if (tls != nullptr) ShakeHands(*tls, patience);
}

void Socket::Connect(const ClientSettings& settings, const Patience& patience) {
  const std::string family = Lower(settings.Text("broker.address.family"));
  const addrinfo wanted{.ai_family = family == "v4"   ? AF_INET
                                     : family == "v6" ? AF_INET6
                                                      : AF_UNSPEC,
                        .ai_socktype = SOCK_STREAM};
  Handle<addrinfo, freeaddrinfo> found;
  if (const int code =
          getaddrinfo(address_.host.c_str(), address_.port.c_str(), &wanted, std::out_ptr(found)))
    throw Disconnected(gai_strerror(code));

  const std::vector<const addrinfo*> candidates = ListOf(found.get());
  std::string problem;
  for (int left = static_cast<int>(candidates.size()); const addrinfo* candidate : candidates) {
    // An address that drops packets must leave time for the others.
    const Patience share{Deadline(Millis(patience.deadline.remaining_millis() / left--)), patience.stop};
    try {
      descriptor_ = socket(candidate->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
      if (descriptor_ < 0) throw Disconnected(SystemProblem(errno));
      stream_.reset(BIO_new_socket(descriptor_, BIO_CLOSE));
      Configure(descriptor_, settings);
      if (connect(descriptor_, candidate->ai_addr, candidate->ai_addrlen) != 0 && errno != EINPROGRESS)
        throw Disconnected(SystemProblem(errno));
      Wait(/*to_write=*/true, share);
      if (const int code = BIO_sock_error(descriptor_)) throw Disconnected(SystemProblem(code));
      return;
    } catch (const Disconnected& failure) {
      problem = failure.reason;
    }
  }
  throw Disconnected(problem);
}

void Socket::ShakeHands(const TlsContext& tls, const Patience& patience) {
  Bio filter = tls.NewFilter(address_.host);
  BIO_push(filter.get(), stream_.release());
  stream_ = std::move(filter);
  ERR_clear_error();
  while (!Succeeded(static_cast<int>(BIO_do_handshake(stream_.get())))) Wait(waits_to_write(), patience);
}

void Socket::Wait(bool to_write, const Patience& patience) const {
  const std::stop_callback interrupt(patience.stop, [this] { shutdown(descriptor_, SHUT_RDWR); });
  pollfd wanted{descriptor_, static_cast<int16_t>(to_write ? POLLOUT : POLLIN)};
  poll(&wanted, 1, patience.deadline.remaining_millis());
  if (patience.stop.stop_requested() || patience.deadline.passed()) throw Disconnected("it does not answer");
}

bool Socket::Succeeded(int result) {
  if (result > 0) return true;
  if (BIO_should_retry(stream_.get()) != 0) return false;
  const int reason = ERR_GET_LIB(ERR_peek_error()) == ERR_LIB_SSL ? ERR_GET_REASON(ERR_peek_error()) : 0;
  const std::string problem = TakeTlsProblem();
  const bool is_refusal = reason == SSL_R_CERTIFICATE_VERIFY_FAILED || reason > SSL_AD_REASON_OFFSET;
  if (is_refusal && reason != SSL_R_TLSV1_ALERT_USER_CANCELLED &&
      reason != SSL_R_TLSV1_ALERT_INTERNAL_ERROR) {
    throw Error(kKafkaUnavailable, "TLS with the broker at {} failed: {}", address_.ToString(), problem)
        .Hint("Check the certificates, and that the broker's is for the name that it advertises");
  }
  throw Disconnected(problem.empty() ? "it closed the connection" : problem);
}

void Socket::Send(Api api, std::string_view body) {
  api_ = api;
  correlation_ = correlation_ % INT32_MAX + 1;
  unsent_ = FrameRequest(api, correlation_, client_id_, body);
  Flush();
}

bool Socket::Flush() {
  ERR_clear_error();
  for (size_t count = 0; !unsent_.empty(); unsent_.erase(0, count)) {
    if (!Succeeded(BIO_write_ex(stream_.get(), unsent_.data(), unsent_.size(), &count))) return false;
  }
  return true;
}

// `target` is for the bytes of the response that begin at `from`.
bool Socket::Fill(char* target, size_t from, size_t size) {
  for (size_t count = 0; received_ < from + size; received_ += count) {
    const size_t have = received_ - from;
    if (!Succeeded(BIO_read_ex(stream_.get(), target + have, size - have, &count))) return false;
  }
  return true;
}

std::optional<Socket::Response> Socket::Receive() {
  if (!Flush() || !Fill(size_.data(), 0, size_.size())) return std::nullopt;
  const size_t size = WireReader({size_.data(), size_.size()}).Read<uint32_t>();
  if (size > most_response_bytes_) {
    throw Error(kKafkaUnavailable, "the broker at {} sends a response of {} bytes", address_.ToString(), size)
        .Hint("Check security.protocol, or raise the Kafka setting receive.message.max.bytes");
  }
  if (!response_) response_ = RecordBuffer::NewSharedBlock(size);
  if (!Fill(response_.get(), size_.size(), size)) return std::nullopt;
  received_ = 0;
  const std::string_view body = ResponseBody(api_, correlation_, {response_.get(), size});
  return Response{std::exchange(response_, nullptr), body};
}

std::string Socket::Call(Api api, std::string_view body, const Patience& patience) {
  Send(api, body);
  while (true) {
    if (const auto response = Receive()) return std::string(response->body);
    Wait(waits_to_write(), patience);
  }
}

}  // namespace lakepipe::kafka

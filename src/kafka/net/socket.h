#pragma once

#include <stop_token>

#include "base/clock.h"
#include "kafka/net/tls.h"
#include "kafka/protocol/messages.h"

namespace lakepipe::kafka {

// The connection failed, and another may well work.
struct Disconnected : std::exception {
  explicit Disconnected(std::string why) : reason(std::move(why)) {}
  std::string reason;
};

// How long a blocking call may take.
struct Patience {
  Deadline deadline;
  std::stop_token stop;
};

// One connection to a broker, plain or under TLS, with one request under way at a time. Throws Disconnected,
// or kKafkaUnavailable where trying again will not help. Not thread-safe.
class Socket {
 public:
  struct Response {
    RecordBuffer::SharedBlock memory;
    std::string_view body;
  };

  // Blocks. `tls` is null for a plain connection.
  Socket(const Address& address, const ClientSettings& settings, const TlsContext* tls,
         const Patience& patience);

  // These do not block. Receive() also sends what is left of the request.
  void Send(Api api, std::string_view body);
  std::optional<Response> Receive();
  // Of the response, so far.
  size_t received_bytes() const { return received_; }
  // What to wait for, while the response is not there.
  int descriptor() const { return descriptor_; }
  bool waits_to_write() const {
    return BIO_should_retry(stream_.get()) != 0 && BIO_should_write(stream_.get()) != 0;
  }

  // Blocks until the response's body is there.
  std::string Call(Api api, std::string_view body, const Patience& patience);

 private:
  void Connect(const ClientSettings& settings, const Patience& patience);
  void ShakeHands(const TlsContext& tls, const Patience& patience);
  void Wait(bool to_write, const Patience& patience) const;
  // Takes what OpenSSL returned. False if the call would have blocked.
  bool Succeeded(int result);
  bool Flush();
  bool Fill(char* target, size_t from, size_t size);

  Address address_;
  std::string client_id_;
  size_t most_response_bytes_;
  int descriptor_ = -1;
  Bio stream_;  // It closes the descriptor.
  Api api_{};
  int32_t correlation_ = 0;
  std::string unsent_;
  std::array<char, sizeof(int32_t)> size_{};
  RecordBuffer::SharedBlock response_;
  size_t received_ = 0;
};

}  // namespace lakepipe::kafka

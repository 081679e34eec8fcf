#pragma once

#include "kafka/fetch/fetch_budget.h"
#include "kafka/net/dialer.h"
#include "kafka/net/waker.h"

namespace lakepipe::kafka {

// Fetches from one broker without ever blocking, and connects again whenever it must. Not thread-safe.
class Link {
 public:
  struct Reply {
    explicit Reply(int64_t wanted_bytes) : reservation(wanted_bytes, 2) {}
    FetchReservation reservation;
    Socket::Response response;
    bool is_full = false;
    SteadyClock::duration latency{};  // Until its first byte.
  };

  // The references must outlive it.
  Link(Address address, const ClientSettings& settings, Dialer& dialer, const Waker& waker);

  const Address& address() const { return address_; }
  // A request is under way.
  bool is_busy() const { return expected_ != nullptr; }
  // It has failed or is silent, so its partitions may have another leader by now.
  bool is_suspect() const;
  bool is_throttled() const { return SteadyClock::now() < throttled_until_; }

  // Goes on connecting. True if it can send, for which no more than one of its replies may still be held.
  bool Prepare();
  // Asks for `max_bytes`, or for what the budget has left.
  void Send(FetchRequest request);
  // Null while there is none. If the connection fails, it is no longer busy.
  std::shared_ptr<const Reply> Receive();
  void Throttle(Millis time) { throttled_until_ = SteadyClock::now() + time; }
  // Keeps the next request until so long after the last.
  void Pace(Millis time) { paced_until_ = sent_at_ + time; }
  // Has the waker watch its socket, and returns when it next wants a look, after the one at `looked_at`.
  SteadyClock::time_point Arm(SteadyClock::time_point looked_at) const;

 private:
  void Fail();

  Address address_;
  Dialer& dialer_;
  const Waker& waker_;
  Millis timeout_;
  Millis least_backoff_;
  Millis most_backoff_;
  Millis backoff_{0};  // Since the last reply.
  Session session_;
  std::unique_ptr<Errand<Session>> dialing_;
  std::shared_ptr<Reply> expected_;
  std::weak_ptr<Reply> last_;
  std::weak_ptr<Reply> before_last_;
  SteadyClock::time_point sent_at_;
  SteadyClock::time_point due_at_;  // Of the next byte, or of the connection.
  SteadyClock::time_point dial_at_;
  SteadyClock::time_point throttled_until_;
  SteadyClock::time_point paced_until_;
};

}  // namespace lakepipe::kafka

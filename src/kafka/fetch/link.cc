#include "kafka/fetch/link.h"

namespace lakepipe::kafka {
namespace {

constexpr Millis kSuspiciousSilence{2000};

}  // namespace

Link::Link(Address address, const ClientSettings& settings, Dialer& dialer, const Waker& waker)
    : address_(std::move(address)),
      dialer_(dialer),
      waker_(waker),
      timeout_(settings.Number("socket.timeout.ms", 20'000)),
      least_backoff_(std::max<int64_t>(settings.Number("reconnect.backoff.ms", 100), 1)),
      most_backoff_(settings.Number("reconnect.backoff.max.ms", 2000)) {}

bool Link::is_suspect() const {
  return backoff_.count() > 0 ||
         ((is_busy() || dialing_) && SteadyClock::now() >= due_at_ + kSuspiciousSilence);
}

void Link::Fail() {
  session_ = {};
  expected_ = nullptr;
  backoff_ = std::max(least_backoff_, std::min(2 * backoff_, most_backoff_));
  dial_at_ = SteadyClock::now() + backoff_;
}

bool Link::Prepare() {
  if (is_busy()) return false;
  const auto now = SteadyClock::now();
  if (now >= session_.renew_at) session_ = {};
  if (dialing_ && dialing_->is_done()) {
    try {
      session_ = std::exchange(dialing_, nullptr)->Take();
    } catch (const Disconnected&) {
      Fail();
    }
  }
  if (!session_.socket && !dialing_ && now >= dial_at_) {
    due_at_ = now;
    dialing_ = std::make_unique<Errand<Session>>(
        waker_, [this](const std::stop_token& stop) { return dialer_.Dial(address_, stop); });
  }
  return session_.socket && !is_throttled() && now >= paced_until_ && before_last_.expired();
}

void Link::Send(FetchRequest request) try {
  expected_ = std::make_shared<Reply>(request.max_bytes);
  request.max_bytes = static_cast<int32_t>(expected_->reservation.bytes());
  request.min_bytes = std::min(request.min_bytes, request.max_bytes);
  session_.socket->Send(kFetch, request.Encode());
  sent_at_ = SteadyClock::now();
  due_at_ = sent_at_ + Millis(request.max_wait_ms);
} catch (const Disconnected&) {
  Fail();
}

std::shared_ptr<const Link::Reply> Link::Receive() try {
  if (!is_busy()) return nullptr;
  Socket& socket = *session_.socket;
  const size_t before = socket.received_bytes();
  const auto now = SteadyClock::now();
  if (before == 0) expected_->latency = now - sent_at_;
  auto response = socket.Receive();
  if (!response) {
    if (socket.received_bytes() > before) due_at_ = now;
    if (now >= due_at_ + timeout_) Fail();
    return nullptr;
  }
  backoff_ = Millis(0);
  expected_->is_full = std::ssize(response->body) >= expected_->reservation.bytes() / 2;
  expected_->reservation.Set(std::ssize(response->body));
  expected_->response = *std::move(response);
  before_last_ = std::exchange(last_, expected_);
  return std::exchange(expected_, nullptr);
} catch (const Disconnected&) {
  Fail();
  return nullptr;
}

SteadyClock::time_point Link::Arm(SteadyClock::time_point looked_at) const {
  if (is_busy()) waker_.WakeWhenReady(session_.socket->descriptor(), session_.socket->waits_to_write());
  auto next = SteadyClock::time_point::max();
  for (const auto time :
       {due_at_ + kSuspiciousSilence, due_at_ + timeout_, dial_at_, throttled_until_, paced_until_}) {
    if (time > looked_at) next = std::min(next, time);
  }
  return next;
}

}  // namespace lakepipe::kafka

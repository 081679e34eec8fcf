#include "kafka/fetch/routes.h"

#include <ranges>

#include "base/error.h"

namespace lakepipe::kafka {
namespace {

constexpr Millis kLongestMetadataPause{1000};
// A broker that has just started may not know a topic yet.
constexpr int kUnknownTopicAnswers = 10;

}  // namespace

Routes::Routes(std::string topic, const ClientSettings& settings, Dialer& dialer, const Waker& waker)
    : topic_(std::move(topic)),
      dialer_(dialer),
      waker_(waker),
      max_age_(settings.Number("metadata.max.age.ms", 300'000)),
      least_pause_(settings.Number("retry.backoff.ms", 100)),
      pause_(least_pause_) {}

void Routes::Doubt() { ask_at_ = std::min(ask_at_, answered_at_ + pause_); }

bool Routes::Update() {
  const auto now = SteadyClock::now();
  if (!asking_ && now >= ask_at_) {
    const bool goes_on = now < answered_at_ + 2 * kLongestMetadataPause;
    pause_ = std::max(least_pause_, goes_on ? std::min(2 * pause_, kLongestMetadataPause) : Millis(0));
    asking_ = std::make_unique<Errand<TopicMetadata>>(
        waker_, [this, known = metadata_.brokers | std::views::values | std::ranges::to<std::vector>()](
                    const std::stop_token& stop) { return dialer_.FetchMetadata(topic_, known, stop); });
  }
  if (!asking_ || !asking_->is_done()) return false;
  answered_at_ = now;
  ask_at_ = now + pause_;
  TopicMetadata answer;
  try {
    answer = std::exchange(asking_, nullptr)->Take();
  } catch (const Disconnected&) {
    return false;
  }
  if (answer.error != BrokerError::kNone) {
    if (IsRetriable(answer.error) && ++refusals_ < kUnknownTopicAnswers) return false;
    throw Error(kKafkaUnavailable, "cannot read topic '{}': {}", topic_, Explain(answer.error));
  }
  refusals_ = 0;
  ask_at_ = now + std::max(max_age_, pause_);
  metadata_ = std::move(answer);
  return true;
}

}  // namespace lakepipe::kafka

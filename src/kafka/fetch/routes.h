#pragma once

#include "kafka/net/dialer.h"
#include "kafka/net/waker.h"

namespace lakepipe::kafka {

// A topic's leaders and their addresses, kept up to date without blocking. Not thread-safe.
class Routes {
 public:
  // The references must outlive it.
  Routes(std::string topic, const ClientSettings& settings, Dialer& dialer, const Waker& waker);

  const TopicMetadata& metadata() const { return metadata_; }
  // Asks for newer metadata, as soon as the last request allows.
  void Doubt();
  // True if there is new metadata. Throws kKafkaUnavailable if the topic is refused, or stays unknown.
  bool Update();
  // When Update() has more to do, unless the waker tells.
  SteadyClock::time_point due_at() const { return asking_ ? SteadyClock::time_point::max() : ask_at_; }

 private:
  std::string topic_;
  Dialer& dialer_;
  const Waker& waker_;
  Millis max_age_;
  Millis least_pause_;
  Millis pause_;  // Grows while the doubts go on.
  TopicMetadata metadata_;
  SteadyClock::time_point ask_at_;
  SteadyClock::time_point answered_at_;
  int refusals_ = 0;
  std::unique_ptr<Errand<TopicMetadata>> asking_;
};

}  // namespace lakepipe::kafka

#pragma once

#include <mutex>

#include "kafka/fetch/reader.h"

namespace lakepipe::kafka {

// Gives a cluster's topics our own consumer where it can read them, and librdkafka's where it cannot.
// Thread-safe.
class Readers : public std::enable_shared_from_this<Readers> {
 public:
  std::unique_ptr<Reader> New(const ClientSettings& settings, std::function<void()> on_records);
  // Which of the two the topic's latest consumer is, and why.
  std::string Describe(const ClientSettings& settings, const std::string& topic) const;

 private:
  class Switching;

  void Note(const std::string& topic, const std::string& obstacle);

  mutable std::mutex mutex_;
  std::map<std::string, std::string> obstacles_;  // By topic.
};

// As Broker::Divergence, with a consumer that has no assignment yet.
Offsets FindDivergence(Reader& consumer, const std::string& topic, const std::vector<Range>& ranges,
                       Deadline deadline);

}  // namespace lakepipe::kafka

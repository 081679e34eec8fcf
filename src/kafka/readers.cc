#include "kafka/readers.h"

#include "kafka/client.h"
#include "kafka/fetch/fetcher.h"

namespace lakepipe::kafka {

// Hands over to librdkafka at the first thing that our consumer cannot read.
class Readers::Switching final : public Reader {
 public:
  Switching(std::shared_ptr<Readers> readers, ClientSettings settings, std::function<void()> on_records)
      : readers_(std::move(readers)),
        settings_(std::move(settings)),
        on_records_(std::move(on_records)),
        own_(std::make_unique<Fetcher>(settings_, on_records_)) {}

  void Assign(const std::string& topic, const std::vector<Range>& ranges) override {
    topic_ = topic;
    if (own_) readers_->Note(topic, "");
    current().Assign(topic, ranges);
  }
  void Release(int32_t partition) override { current().Release(partition); }
  bool is_throttled() const override { return current().is_throttled(); }
  const Losses& losses() const override { return current().losses(); }

  bool Poll(RecordBuffer& into, size_t max_records, Millis wait, Offsets& ends) override {
    try {
      return current().Poll(into, max_records, wait, ends);
    } catch (const NeedsLibrary& need) {
      readers_->Note(topic_, need.reason);
    }
    library_ = NewLibraryConsumer(settings_, on_records_);
    library_->Assign(topic_, std::exchange(own_, nullptr)->Remaining());
    return library_->Poll(into, max_records, wait, ends);
  }

 private:
  Reader& current() const { return own_ ? *own_ : *library_; }

  std::shared_ptr<Readers> readers_;
  ClientSettings settings_;
  std::function<void()> on_records_;
  std::string topic_;
  std::unique_ptr<Fetcher> own_;
  std::unique_ptr<Reader> library_;
};

std::unique_ptr<Reader> Readers::New(const ClientSettings& settings, std::function<void()> on_records) {
  if (!Dialer::Obstacle(settings).empty()) return NewLibraryConsumer(settings, std::move(on_records));
  return std::make_unique<Switching>(shared_from_this(), settings, std::move(on_records));
}

void Readers::Note(const std::string& topic, const std::string& obstacle) {
  const std::scoped_lock lock(mutex_);
  obstacles_.erase(topic);
  if (!obstacle.empty()) obstacles_[topic] = obstacle;
}

std::string Readers::Describe(const ClientSettings& settings, const std::string& topic) const {
  const std::scoped_lock lock(mutex_);
  const std::string obstacle = obstacles_.contains(topic) ? obstacles_.at(topic) : Dialer::Obstacle(settings);
  return obstacle.empty() ? "lakepipe" : fmt::format("librdkafka ({})", obstacle);
}

Offsets FindDivergence(Reader& consumer, const std::string& topic, const std::vector<Range>& ranges,
                       Deadline deadline) {
  constexpr Millis kPollTime{50};
  consumer.Assign(topic, ranges);
  std::set<int32_t> settled;
  Offsets partings;
  const auto settle = [&](int32_t partition) {
    if (settled.insert(partition).second) consumer.Release(partition);
  };
  for (RecordBuffer records; settled.size() < ranges.size(); records.Clear()) {
    if (deadline.passed())
      throw Error(kKafkaUnavailable, "topic '{}' does not say in time whether its log is whole", topic);
    Offsets ends;
    try {
      consumer.Poll(records, 1, kPollTime, ends);
    } catch (const Error& error) {
      if (error.code() != kDataLoss) throw;
    }
    for (const Record& record : records.records()) settle(record.partition);
    for (const auto& [partition, end] : ends) settle(partition);
    for (const auto& [partition, parting] : consumer.losses()) {
      if (parting) partings[partition] = *parting;
      settle(partition);
    }
  }
  return partings;
}

}  // namespace lakepipe::kafka

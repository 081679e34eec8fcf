#pragma once

#include <list>

#include "base/error.h"
#include "fake_group.h"
#include "kafka/broker.h"

namespace lakepipe::simulation {

// One topic in memory.
class FakeBroker final : public kafka::Broker {
 public:
  // By partition and offset. An empty value is an offset without a record, such as a transaction's marker.
  // What comes before a space is the record's key, and nothing after it makes a tombstone.
  using Log = std::vector<std::vector<std::string>>;

  FakeBroker(Faults& faults, int partitions) : faults_(faults), log_(partitions) {}

  // Lasting faults, which a scenario sets.
  bool answers_requests = true;
  Millis first_fetch_time{0};  // Of each consumer.
  Millis call_time{0};
  std::string topic_id = "id";

  const Log& log() const { return log_; }
  void AddPartition() {
    log_.emplace_back();
    group_.Rebalance();
  }
  void Produce(int64_t partition, std::string value) {
    log_[partition].push_back(std::move(value));
    WakeListeners();
  }
  void WakeListeners() {
    for (const auto& notify : listeners_) {
      if (notify) notify();
    }
  }

  std::vector<std::string> ListTopics(Deadline) override { return {"events"}; }
  kafka::Topic Describe(const std::string& topic, Deadline) override {
    Request();
    return {topic, static_cast<int32_t>(log_.size()), topic_id};
  }
  kafka::Offsets Earliest(const kafka::Topic& topic, Deadline) override { return Ends(topic, false); }
  kafka::Offsets Latest(const kafka::Topic& topic, Deadline) override { return Ends(topic, true); }
  kafka::Offsets AtTime(const kafka::Topic& topic, int64_t, Deadline) override { return Ends(topic, false); }
  kafka::Offsets GroupOffsets(const kafka::Topic&, Deadline) override { return {}; }
  int GroupMembers(Deadline) override { return 0; }
  // Its logs are never cut.
  kafka::Offsets Divergence(const std::string&, const std::vector<kafka::Range>&, Deadline) override {
    return {};
  }
  void CommitGroupOffsets(const std::string&, const kafka::Offsets&, Deadline) override { Request(); }
  std::unique_ptr<kafka::Watch> WatchEnds(const std::string&, const kafka::Offsets& ends, Millis,
                                          std::function<void()> on_change) override {
    ++tally["idle spells"];
    if (std::ranges::any_of(ends, [&](const auto& end) { return end.second != std::ssize(log_[end.first]); }))
      on_change();
    return std::make_unique<Listener>(listeners_, std::move(on_change));
  }
  std::unique_ptr<kafka::Consumer> NewConsumer(std::function<void()> on_records) override {
    return std::make_unique<Reader>(*this, std::move(on_records));
  }
  std::unique_ptr<kafka::Membership> Join(const std::string&, const std::string&,
                                          std::function<void()> on_change) override {
    return group_.Join(std::move(on_change));
  }

 private:
  using Listeners = std::list<std::function<void()>>;

  class Listener final : public kafka::Watch {
   public:
    Listener(Listeners& all, std::function<void()> notify)
        : all_(all), own_(all.insert(all.end(), std::move(notify))) {}
    ~Listener() override { all_.erase(own_); }

   private:
    Listeners& all_;
    Listeners::iterator own_;
  };

  class Reader final : public kafka::Consumer {
   public:
    Reader(FakeBroker& broker, std::function<void()> on_records)
        : broker_(broker), listener_(broker.listeners_, std::move(on_records)) {}

    void Assign(const std::string&, const std::vector<kafka::Range>& ranges) override {
      for (const kafka::Range& range : ranges) next_[range.partition] = range.begin;
    }
    void Release(int32_t partition) override { next_.erase(partition); }
    bool Poll(kafka::RecordBuffer& into, size_t max_records, Millis, kafka::Offsets& ends) override {
      broker_.faults_.Call(kKafkaUnavailable);
      if (SteadyClock::now() < connected_at_ + broker_.first_fetch_time) return false;
      if (broker_.call_time > Millis(0)) Pause(broker_.call_time);
      bool moved = false;
      for (auto& [partition, next] : next_) {
        const auto& values = broker_.log_[partition];
        const int64_t end = std::min(std::ssize(values), next + 1 + Random(20));
        for (; next < end && max_records > 0; ++next, moved = true) {
          if (values[next].empty()) continue;
          into.Add(RecordOf(values[next], partition, next));
          --max_records;
        }
        if (next == std::ssize(values)) ends[partition] = next;
      }
      return moved;
    }

   private:
    FakeBroker& broker_;
    Listener listener_;
    kafka::Offsets next_;
    SteadyClock::time_point connected_at_ = SteadyClock::now();
  };

  static kafka::Record RecordOf(std::string_view text, int32_t partition, int64_t offset) {
    kafka::Record record{.offset = offset, .partition = partition, .value = text};
    if (const size_t space = text.find(' '); space != std::string_view::npos) {
      record.key = text.substr(0, space);
      record.value = text.ends_with(' ') ? std::nullopt : std::optional(text.substr(space + 1));
    }
    return record;
  }

  void Request() {
    faults_.Call(kKafkaUnavailable);
    if (call_time > Millis(0)) Pause(call_time);
    if (!answers_requests) throw Error(kKafkaUnavailable, "no answer");
  }

  kafka::Offsets Ends(const kafka::Topic& topic, bool latest) {
    Request();
    kafka::Offsets ends;
    for (int32_t partition = 0; partition < topic.partitions; ++partition)
      ends[partition] = latest ? std::ssize(log_[partition]) : 0;
    return ends;
  }

  Faults& faults_;
  Log log_;
  Listeners listeners_;
  FakeGroup group_{[this] { return static_cast<int32_t>(log_.size()); }};
};

}  // namespace lakepipe::simulation

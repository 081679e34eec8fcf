#include "kafka/end_watcher.h"

#include <algorithm>
#include <utility>

#include "base/limits.h"

namespace lakepipe::kafka {
namespace {

// librdkafka's cost grows with the square of a request's size.
constexpr int kPartitionsPerRequest = 256;

}  // namespace

class EndWatcher::Registration final : public Watch {
 public:
  Registration(EndWatcher& watcher, std::list<Entry>::iterator entry) : watcher_(watcher), entry_(entry) {}
  ~Registration() override {
    const std::scoped_lock lock(watcher_.mutex_);
    watcher_.entries_.erase(entry_);
  }

 private:
  EndWatcher& watcher_;
  std::list<Entry>::iterator entry_;
};

EndWatcher::~EndWatcher() {
  const std::scoped_lock lock(mutex_);
  closing_ = true;
  changed_.notify_all();
}

std::unique_ptr<Watch> EndWatcher::Add(const std::string& topic, const Offsets& ends, Millis period,
                                       std::function<void()> on_change) {
  const std::scoped_lock lock(mutex_);
  if (!thread_.joinable()) thread_ = std::jthread(&EndWatcher::Work, this);
  if (entries_.empty()) changed_.notify_all();
  return std::make_unique<Registration>(
      *this, entries_.insert(entries_.end(), {topic, ends, period, std::move(on_change)}));
}

// Leaves out whatever got no answer.
EndWatcher::Ends EndWatcher::Ask(const Ends& wanted) const {
  Ends found;
  for (auto topic = wanted.begin(); topic != wanted.end();) {
    const PartitionList list(rd_kafka_topic_partition_list_new(kPartitionsPerRequest));
    for (; topic != wanted.end() && list->cnt < kPartitionsPerRequest; ++topic) {
      for (const auto& [partition, end] : topic->second)
        rd_kafka_topic_partition_list_add(list.get(), topic->first.c_str(), partition)->offset =
            RD_KAFKA_OFFSET_END;
    }
    if (rd_kafka_offsets_for_times(client_.get(), list.get(), limits::kKafkaProbeTimeout.count()) !=
        RD_KAFKA_RESP_ERR_NO_ERROR)
      break;
    for (const auto& entry : std::span(list->elems, list->cnt)) {
      if (entry.err == RD_KAFKA_RESP_ERR_NO_ERROR) found[entry.topic][entry.partition] = entry.offset;
    }
  }
  return found;
}

void EndWatcher::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return closing_ || !entries_.empty(); });
    if (closing_) return;
    const Millis period = std::ranges::min_element(entries_, {}, &Entry::period)->period;
    if (changed_.wait_for(lock, period, [&] { return closing_; })) return;
    Ends wanted;
    for (Entry& entry : entries_) {
      wanted[entry.topic].insert(entry.ends.begin(), entry.ends.end());
      entry.is_asked = true;
    }
    lock.unlock();
    Ends found = Ask(wanted);
    lock.lock();
    for (const Entry& entry : entries_) {
      if (entry.is_asked && !std::ranges::includes(found[entry.topic], entry.ends)) entry.on_change();
    }
  }
}

}  // namespace lakepipe::kafka

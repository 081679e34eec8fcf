#pragma once

#include "base/error.h"
#include "base/limits.h"
#include "kafka/broker.h"

namespace lakepipe::kafka {

// What our own consumer and librdkafka's have in common.
class Reader : public Consumer {
 public:
  // Of the partitions that Poll() has thrown kDataLoss for: where the log was cut, if that is the reason.
  using Losses = std::map<int32_t, std::optional<int64_t>>;
  virtual const Losses& losses() const = 0;

 protected:
  static constexpr size_t kBytesPerPoll = 4 * limits::kMiB;

  // `range` is the one that was assigned, and `wanted` the offset that was to come next.
  static Error Truncation(const std::string& topic, const Range& range, int64_t wanted, int64_t parting) {
    // What was read since the start may not be committed. A new start from what is will tell.
    if (parting >= range.begin) {
      return {kKafkaUnavailable, "the log of topic '{}' partition {} was cut at offset {} while it was read",
              topic, range.partition, parting};
    }
    return {kDataLoss,
            "the log of topic '{0}' partition {1} was truncated at offset {2}, after offsets {2}-{3} had "
            "been read",
            topic,
            range.partition,
            parting,
            wanted - 1};
  }

  static Error MissingOffset(const std::string& topic, int32_t partition, int64_t offset) {
    return {kDataLoss, "topic '{}' partition {} no longer has offset {}", topic, partition, offset};
  }
};

}  // namespace lakepipe::kafka

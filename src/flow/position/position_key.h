#pragma once

#include <fmt/format.h>

#include <string>

// The names under which a table keeps its positions. They are stored, so they never change.
namespace lakepipe::flow {

inline std::string KeyOfPipeline(std::string_view first_id) { return fmt::format("pipeline:{}", first_id); }
inline bool IsKeyOfPipeline(std::string_view key) { return key.starts_with("pipeline:"); }

inline std::string KeyOfStream(std::string_view id, int64_t generation) {
  return fmt::format("stream:{}:{}", id, generation);
}
inline bool IsKeyOfStream(std::string_view key) { return key.starts_with("stream:"); }

// A consumer group of one topic. A digest tells a second Kafka cluster's from the first one's.
struct GroupKey {
  std::string topic;
  std::string group;

  std::string Plain() const { return fmt::format("kafka:{}:{}", topic, group); }
  std::string With(std::string_view digest) const {
    return fmt::format("kafka@{:.12}:{}:{}", digest, topic, group);
  }
  bool Matches(std::string_view key) const {
    return key == Plain() ||
           (key.starts_with("kafka@") && key.ends_with(fmt::format(":{}:{}", topic, group)));
  }
};

}  // namespace lakepipe::flow

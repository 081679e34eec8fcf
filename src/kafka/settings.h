#pragma once

#include <map>
#include <string>

// What a Kafka client is made with, checked before any is.
namespace lakepipe::kafka {

using Options = std::map<std::string, std::string>;

// The sasl.oauthbearer.method of Amazon MSK's IAM login. It is ours, as are the settings aws.* that go with
// it.
inline constexpr const char* kMskMethod = "aws_msk_iam";

struct ClientSettings {
  std::string brokers;
  std::string group;
  Options options;  // Under librdkafka's names. They may hold secrets.
  // What auto.offset.reset asked for: earliest, latest or error. It decides only where a new flow starts.
  std::string start_without_offsets = "latest";
  bool prefers_library_reader = false;

  // Of `options`, whose values librdkafka has checked.
  std::string Text(const std::string& key, const std::string& otherwise = "") const;
  int64_t Number(const std::string& key, int64_t otherwise) const;
  bool Flag(const std::string& key, bool otherwise) const;

  bool operator==(const ClientSettings&) const = default;
};

int64_t MostMessageBytes(const ClientSettings& settings);

// Takes settings as users write them: librdkafka's or Java's, with or without the prefix "kafka." or
// Flink's "properties.".
// Refuses those that are unknown, load or run code, or would break exactly-once.
ClientSettings MakeSettings(const std::string& brokers, const std::string& group, const Options& written);

}  // namespace lakepipe::kafka

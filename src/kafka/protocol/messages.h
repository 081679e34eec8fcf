#pragma once

#include <map>
#include <string>
#include <vector>

#include "kafka/record.h"

// The requests that reading needs, each in one version, and their responses. Parsers take a response without
// its header, point into it, and throw kKafkaUnavailable if it is malformed.
namespace lakepipe::kafka {

struct Api {
  int16_t key;
  int16_t version;
  bool is_flexible;  // It has compact types and tags.
};
inline constexpr Api kFetch{1, 12, true};
inline constexpr Api kMetadata{3, 9, true};
inline constexpr Api kSaslHandshake{17, 1, false};
inline constexpr Api kApiVersions{18, 0, false};
inline constexpr Api kSaslAuthenticate{36, 1, false};

// Thrown for a broker or a log that only librdkafka can read.
struct NeedsLibrary : std::exception {
  explicit NeedsLibrary(std::string why) : reason(std::move(why)) {}
  std::string reason;
};

enum class BrokerError : int16_t {
  kNone = 0,
  kOffsetOutOfRange = 1,
  kUnknownTopicOrPartition = 3,
  kTopicAuthorizationFailed = 29,
};
// Whether newer metadata, or a moment's wait, mends it.
bool IsRetriable(BrokerError error);
std::string_view Explain(BrokerError error);

using NodeId = int32_t;
inline constexpr NodeId kNoNode = -1;

struct Address {
  std::string host;
  std::string port;
  bool operator==(const Address&) const = default;
  std::string ToString() const { return host + ":" + port; }
};

// With its size in front, ready to be sent.
std::string FrameRequest(Api api, int32_t correlation, std::string_view client_id, std::string_view body);
// `response` comes without its size.
std::string_view ResponseBody(Api api, int32_t correlation, std::string_view response);

bool Serves(std::string_view api_versions_response, Api api);

struct TopicMetadata {
  struct Leader {
    NodeId node = kNoNode;
    LeaderEpoch epoch = LeaderEpoch::kUnknown;
  };
  BrokerError error = BrokerError::kUnknownTopicOrPartition;
  std::map<NodeId, Address> brokers;
  std::map<int32_t, Leader> leaders;
};
std::string MetadataRequest(std::string_view topic);
TopicMetadata ParseMetadata(std::string_view body, std::string_view topic);

struct FetchRequest {
  struct Partition {
    int32_t partition = 0;
    LeaderEpoch leader_epoch = LeaderEpoch::kUnknown;
    int64_t offset = 0;
    LeaderEpoch last_fetched_epoch = LeaderEpoch::kUnknown;
  };
  std::string_view topic;
  std::string_view rack;
  bool reads_committed = true;
  int32_t max_wait_ms = 0;
  int32_t min_bytes = 1;
  int32_t max_bytes = 0;
  int32_t partition_max_bytes = 0;
  std::vector<Partition> partitions;  // The broker serves them in this order.

  std::string Encode() const;
};

struct AbortedTransaction {
  int64_t first_offset = 0;
  int64_t producer = 0;
  auto operator<=>(const AbortedTransaction&) const = default;
};

struct FetchedPartition {
  int32_t partition = 0;
  BrokerError error = BrokerError::kNone;
  int64_t high_watermark = -1;
  int64_t last_stable_offset = -1;
  NodeId preferred_replica = kNoNode;
  // Set if the log does not go on from the last fetched epoch: where that epoch, or the one before it, ends.
  std::optional<int64_t> diverges_at;
  std::vector<AbortedTransaction> aborted;
  std::string_view batches;  // The last may be cut off.
};

struct FetchResponse {
  int32_t throttle_ms = 0;
  BrokerError error = BrokerError::kNone;
  std::vector<FetchedPartition> partitions;
};
FetchResponse ParseFetch(std::string_view body, std::string_view topic);

}  // namespace lakepipe::kafka

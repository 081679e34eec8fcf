#include "kafka/protocol/messages.h"

#include <librdkafka/rdkafka.h>

#include <utility>

#include "kafka/protocol/wire.h"

namespace lakepipe::kafka {
namespace {

constexpr uint64_t kDivergingEpochTag = 0;

BrokerError ReadError(WireReader& in) { return BrokerError{in.Int16()}; }

void ReadLeaders(WireReader& in, TopicMetadata& metadata) {
  constexpr int kListsOfReplicas = 3;
  for (size_t left = in.CompactCount(); left > 0; --left) {
    // A partition's error only says that its leader or a replica is missing.
    ReadError(in);
    TopicMetadata::Leader& leader = metadata.leaders[in.Int32()];
    leader.node = in.Int32();
    leader.epoch = LeaderEpoch{in.Int32()};
    for (int list = 0; list < kListsOfReplicas; ++list) in.Take(in.CompactCount() * sizeof(NodeId));
    in.SkipTags();
  }
}

FetchedPartition ReadPartition(WireReader& in) {
  FetchedPartition fetched{in.Int32(), ReadError(in), in.Int64(), in.Int64()};
  in.Int64();  // The log's start.
  for (size_t left = in.CompactCount(); left > 0; --left) {
    AbortedTransaction& transaction = fetched.aborted.emplace_back();
    transaction.producer = in.Int64();
    transaction.first_offset = in.Int64();
    in.SkipTags();
  }
  fetched.preferred_replica = in.Int32();
  fetched.batches = in.CompactBytes();
  in.Tags([&](uint64_t tag, WireReader field) {
    if (tag != kDivergingEpochTag) return;
    field.Int32();
    if (const int64_t end = field.Int64(); end >= 0) fetched.diverges_at = end;
  });
  return fetched;
}

}  // namespace

bool IsRetriable(BrokerError error) {
  switch (std::to_underlying(error)) {
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_REPLICA_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR:
    case RD_KAFKA_RESP_ERR_FENCED_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_UNKNOWN_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_ID: return true;
    default: return false;
  }
}

std::string_view Explain(BrokerError error) {
  const bool is_known = error >= BrokerError{-1} && std::to_underlying(error) < RD_KAFKA_RESP_ERR_END_ALL;
  return is_known ? rd_kafka_err2str(static_cast<rd_kafka_resp_err_t>(error)) : "an unknown error";
}

std::string FrameRequest(Api api, int32_t correlation, std::string_view client_id, std::string_view body) {
  WireWriter request;
  request.Int16(api.key).Int16(api.version).Int32(correlation).String(client_id);
  if (api.is_flexible) request.NoTags();
  return WireWriter().Sized(request.Raw(body).bytes()).bytes();
}

std::string_view ResponseBody(Api api, int32_t correlation, std::string_view response) {
  WireReader in(response);
  if (in.Int32() != correlation) ThrowMalformed("the answer to another request");
  if (api.is_flexible) in.SkipTags();
  return in.rest();
}

bool Serves(std::string_view api_versions_response, Api api) {
  WireReader in(api_versions_response);
  if (ReadError(in) != BrokerError::kNone) return false;
  for (int32_t left = in.Int32(); left > 0; --left) {
    const int16_t key = in.Int16();
    const int16_t oldest = in.Int16();
    const int16_t newest = in.Int16();
    if (key == api.key) return oldest <= api.version && api.version <= newest;
  }
  return false;
}

std::string MetadataRequest(std::string_view topic) {
  WireWriter out;
  out.CompactCount(1).CompactBytes(topic).NoTags();
  // It neither creates the topic, nor asks for the rights on the cluster or the topic.
  return out.Int8(0).Int8(0).Int8(0).NoTags().bytes();
}

TopicMetadata ParseMetadata(std::string_view body, std::string_view topic) {
  WireReader in(body);
  TopicMetadata metadata;
  in.Int32();  // The throttle time.
  for (size_t left = in.CompactCount(); left > 0; --left) {
    Address& address = metadata.brokers[in.Int32()];
    address.host = in.CompactBytes();
    address.port = std::to_string(in.Int32());
    in.CompactBytes();  // The rack.
    in.SkipTags();
  }
  in.CompactBytes();  // The cluster's id.
  in.Int32();         // The controller.
  if (in.CompactCount() == 0) return metadata;
  metadata.error = ReadError(in);
  if (in.CompactBytes() != topic) ThrowMalformed("the metadata of another topic");
  in.Take(1);  // Whether it is internal.
  ReadLeaders(in, metadata);
  return metadata;
}

std::string FetchRequest::Encode() const {
  constexpr int32_t kNoSession = 0;
  constexpr int32_t kNoSessionEpoch = -1;
  constexpr int64_t kNoLogStart = -1;
  WireWriter out;
  out.Int32(kNoNode).Int32(max_wait_ms).Int32(min_bytes).Int32(max_bytes).Int8(reads_committed ? 1 : 0);
  out.Int32(kNoSession).Int32(kNoSessionEpoch);
  out.CompactCount(1).CompactBytes(topic).CompactCount(partitions.size());
  for (const Partition& one : partitions) {
    out.Int32(one.partition).Int32(std::to_underlying(one.leader_epoch)).Int64(one.offset);
    out.Int32(std::to_underlying(one.last_fetched_epoch))
        .Int64(kNoLogStart)
        .Int32(partition_max_bytes)
        .NoTags();
  }
  out.NoTags().CompactCount(0);  // No topic leaves a session.
  return out.CompactBytes(rack).NoTags().bytes();
}

FetchResponse ParseFetch(std::string_view body, std::string_view topic) {
  WireReader in(body);
  FetchResponse response{in.Int32(), ReadError(in)};
  in.Int32();  // The session.
  for (size_t topics = in.CompactCount(); topics > 0; --topics) {
    if (in.CompactBytes() != topic) ThrowMalformed("the records of another topic");
    for (size_t left = in.CompactCount(); left > 0; --left) response.partitions.push_back(ReadPartition(in));
    in.SkipTags();
  }
  return response;
}

}  // namespace lakepipe::kafka

#pragma once

#include <librdkafka/rdkafka.h>

#include <mutex>

#include "base/error.h"
#include "base/handle.h"
#include "base/secrets/oauth.h"
#include "base/text.h"
#include "kafka/broker.h"
#include "kafka/fetch/reader.h"

// Private to this folder.
namespace lakepipe::kafka {

using PartitionList = Handle<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
using Queue = Handle<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using Event = Handle<rd_kafka_event_t, rd_kafka_event_destroy>;
using AdminOptions = Handle<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy>;

// Null if none comes in time. A cancelled statement waits only as long as a healthy broker takes.
Event NextReply(const Queue& replies, Deadline deadline);

// Assigning needs a group's name, though nothing joins it.
inline constexpr const char* kReadingGroup = "lakepipe-read";

// One librdkafka handle.
class Client {
 public:
  // The user's settings win over `defaults`.
  Client(rd_kafka_type_t type, const ClientSettings& settings, const Options& defaults);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  rd_kafka_t* get() const { return handle_; }
  // Explains a failed request with the last connection problem, which is usually its cause.
  Error Failure(std::string_view action, rd_kafka_resp_err_t code) const;
  // Whether a broker has turned down our credentials, or we its certificate, or there is no token. Waiting
  // will not help then.
  bool refused() const;
  void ForgetProblem();

 private:
  static void OnLog(const rd_kafka_t* handle, int level, const char* facility, const char* text);
  static void OnTokenWanted(rd_kafka_t* handle, const char* configuration, void* self);
  void GiveToken(rd_kafka_t* handle);

  std::string brokers_;
  std::shared_ptr<TokenCache> tokens_;
  Strings extensions_;  // Names and values in turn.
  mutable std::mutex mutex_;
  std::string last_problem_;
  bool refused_ = false;
  std::optional<Error> token_failure_;
  rd_kafka_t* handle_ = nullptr;
};

std::unique_ptr<Reader> NewLibraryConsumer(const ClientSettings& settings, std::function<void()> on_records);
std::unique_ptr<Membership> NewLibraryMembership(const ClientSettings& settings, const std::string& group,
                                                 const std::string& topic, std::function<void()> on_change);

}  // namespace lakepipe::kafka

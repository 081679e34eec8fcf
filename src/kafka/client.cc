#include "kafka/client.h"

#include <array>

#include "base/cancellation.h"
#include "base/numbers.h"
#include "base/text.h"
#include "kafka/net/sasl.h"

namespace lakepipe::kafka {
namespace {

const Options kConsumerBasics = {
    {"group.protocol", "classic"},
    {"enable.auto.commit", "false"},
    {"enable.auto.offset.store", "false"},
    // Any other policy skips or repeats records in silence.
    {"auto.offset.reset", "error"},
    {"isolation.level", "read_committed"},
};

// librdkafka wants these sizes in one order, and each within a range that is narrower than Java's.
void ReconcileSizes(Options& options) {
  constexpr int64_t kLeastBytes = 1000;
  constexpr int64_t kResponseOverhead = 512;
  const ClientSettings given{.options = options};
  const int64_t most_bytes = std::max(MostMessageBytes(given), kLeastBytes + kResponseOverhead);
  const int64_t fetch_bytes =
      std::clamp(given.Number("fetch.max.bytes", INT32_MAX), kLeastBytes, most_bytes - kResponseOverhead);
  const auto replace = [&](const std::string& key, int64_t value) {
    // What is no number is left for librdkafka to refuse.
    if (!options.contains(key) || ParseInteger(options[key])) options[key] = std::to_string(value);
  };
  replace("receive.message.max.bytes", most_bytes);
  replace("fetch.max.bytes", fetch_bytes);
  replace("message.max.bytes", std::min<int64_t>(fetch_bytes, 1'000'000));
}

Strings ExtensionsOf(const ClientSettings& settings) {
  Strings parts;
  for (const std::string& extension : SplitList(settings.Text("sasl.oauthbearer.extensions"))) {
    const size_t equals = extension.find('=');
    parts.insert(parts.end(), {extension.substr(0, equals), extension.substr(equals + 1)});
  }
  return parts;
}

std::string_view WayOut(rd_kafka_resp_err_t code) {
  if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) return "Grant this user READ on the topic";
  if (code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) return "Grant this user READ on the group";
  return code > RD_KAFKA_RESP_ERR_NO_ERROR
             ? "Check the broker's state and this user's permissions"
             : "Check the address, the security settings, and that the broker is up";
}

}  // namespace

Client::Client(rd_kafka_type_t type, const ClientSettings& settings, const Options& defaults)
    : brokers_(settings.brokers), tokens_(TokensFor(settings)), extensions_(ExtensionsOf(settings)) {
  Options options = settings.options;
  // librdkafka is given the same tokens as our own client.
  std::erase_if(options, [](const auto& option) {
    return option.first.starts_with("aws.") || option.first.starts_with("sasl.oauthbearer.");
  });
  options.insert(defaults.begin(), defaults.end());
  options.insert({{"bootstrap.servers", settings.brokers},
                  {"client.id", "lakepipe"},
                  {"socket.keepalive.enable", "true"},
                  {"reconnect.backoff.max.ms", "2000"},
                  {"enable.metrics.push", "false"},
                  {"log.thread.name", "false"}});
  if (type == RD_KAFKA_CONSUMER) {
    options.insert(kConsumerBasics.begin(), kConsumerBasics.end());
    ReconcileSizes(options);
  }

  std::array<char, 512> problem{};
  Handle<rd_kafka_conf_t, rd_kafka_conf_destroy> configuration(rd_kafka_conf_new());
  for (const auto& [key, value] : options) {
    if (rd_kafka_conf_set(configuration.get(), key.c_str(), value.c_str(), problem.data(), problem.size()) !=
        RD_KAFKA_CONF_OK) {
      throw Error(kInvalid, "the Kafka setting {} is not valid: {}", key, Excerpt(Trim(problem.data()), 300));
    }
  }
  rd_kafka_conf_set_opaque(configuration.get(), this);
  rd_kafka_conf_set_log_cb(configuration.get(), OnLog);
  if (tokens_) {
    rd_kafka_conf_set_oauthbearer_token_refresh_cb(configuration.get(), OnTokenWanted);
    rd_kafka_conf_enable_sasl_queue(configuration.get(), 1);
  }
  handle_ = rd_kafka_new(type, configuration.get(), problem.data(), problem.size());
  if (handle_ == nullptr)
    throw Error(kInvalid, "the Kafka settings are not valid: {}", Excerpt(problem.data(), 400));
  std::ignore = configuration.release();
  // Otherwise it would ask for tokens only while it is polled.
  if (tokens_) rd_kafka_error_destroy(rd_kafka_sasl_background_callbacks_enable(handle_));
}

Client::~Client() { rd_kafka_destroy_flags(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE); }

void Client::OnLog(const rd_kafka_t* handle, int /*level*/, const char* facility, const char* text) {
  auto* client = static_cast<Client*>(rd_kafka_opaque(handle));
  if (client == nullptr || std::string_view(facility) != "FAIL") return;
  const std::string_view problem = text;
  const std::scoped_lock lock(client->mutex_);
  client->last_problem_ = Excerpt(problem.substr(0, problem.find(" (after ")), 400);
  client->refused_ =
      problem.contains("SASL authentication error") || problem.contains("certificate verify failed");
}

void Client::OnTokenWanted(rd_kafka_t* handle, const char* /*configuration*/, void* self) {
  Client& client = *static_cast<Client*>(self);
  std::optional<Error> failure;
  try {
    client.GiveToken(handle);
  } catch (...) {
    failure = CurrentError();
    rd_kafka_oauthbearer_set_token_failure(handle, failure->what());
  }
  const std::scoped_lock lock(client.mutex_);
  client.token_failure_ = std::move(failure);
}

void Client::GiveToken(rd_kafka_t* handle) {
  const BearerToken token = tokens_->Get();
  std::vector<const char*> extensions;
  extensions.reserve(extensions_.size());
  for (const std::string& part : extensions_) extensions.push_back(part.c_str());
  std::array<char, 512> problem{};
  // The problem's text may quote the token.
  if (rd_kafka_oauthbearer_set_token(handle, token.value.c_str(), token.expires_at_ms, "lakepipe",
                                     extensions.data(), extensions.size(), problem.data(),
                                     problem.size()) != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw Error(kKafkaUnavailable, "the token is malformed or has expired");
}

bool Client::refused() const {
  const std::scoped_lock lock(mutex_);
  return refused_ || token_failure_;
}

void Client::ForgetProblem() {
  const std::scoped_lock lock(mutex_);
  last_problem_.clear();
  refused_ = false;
}

Error Client::Failure(std::string_view action, rd_kafka_resp_err_t code) const {
  const std::scoped_lock lock(mutex_);
  const bool from_broker = code > RD_KAFKA_RESP_ERR_NO_ERROR;
  if (token_failure_ && !from_broker) {
    return Error(kKafkaUnavailable, "cannot {} at {}: {}", action, brokers_, token_failure_->message())
        .Hint("{}", token_failure_->hint());
  }
  if (!from_broker && last_problem_.contains("SASL authentication error")) {
    return Error(kKafkaUnavailable, "cannot log in to Kafka at {}: {}", brokers_, last_problem_)
        .Hint("{}", tokens_ ? "Check the keys, their rights and, for MSK, aws.region"
                            : "Check the user, the password and sasl.mechanism");
  }
  if (!from_broker && last_problem_.contains("not valid in current SASL state")) {
    return Error(kKafkaUnavailable, "cannot log in to Kafka at {}: that port takes no SASL login", brokers_)
        .Hint("Give the port of a SASL listener, or change security.protocol");
  }
  const bool is_group_denied = code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED;
  return Error(is_group_denied ? kForbidden : kKafkaUnavailable, "cannot {} at {}: {}", action, brokers_,
               from_broker || last_problem_.empty() ? rd_kafka_err2str(code) : last_problem_)
      .Hint("{}", WayOut(code));
}

Event NextReply(const Queue& replies, Deadline deadline) {
  constexpr int kSliceMillis = 250;
  for (;; Cancellation::Check()) {
    Event reply(rd_kafka_queue_poll(replies.get(), std::min(kSliceMillis, deadline.remaining_millis())));
    if (reply || deadline.passed()) return reply;
  }
}

}  // namespace lakepipe::kafka

#include "kafka/client.h"

#include <array>

#include "base/numbers.h"
#include "base/text.h"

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

}  // namespace

Client::Client(rd_kafka_type_t type, const ClientSettings& settings, const Options& defaults)
    : brokers_(settings.brokers) {
  Options options = settings.options;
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
  handle_ = rd_kafka_new(type, configuration.get(), problem.data(), problem.size());
  if (handle_ == nullptr)
    throw Error(kInvalid, "the Kafka settings are not valid: {}", Excerpt(problem.data(), 400));
  std::ignore = configuration.release();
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

bool Client::refused() const {
  const std::scoped_lock lock(mutex_);
  return refused_;
}

void Client::ForgetProblem() {
  const std::scoped_lock lock(mutex_);
  last_problem_.clear();
  refused_ = false;
}

Error Client::Failure(std::string_view action, rd_kafka_resp_err_t code) const {
  const std::scoped_lock lock(mutex_);
  const bool from_broker = code > RD_KAFKA_RESP_ERR_NO_ERROR;
  return Error(kKafkaUnavailable, "cannot {} at {}: {}", action, brokers_,
               from_broker || last_problem_.empty() ? rd_kafka_err2str(code) : last_problem_)
      .Hint("{}", from_broker ? "Check the broker's state and this user's permissions"
                              : "Check the address, the security settings, and that the broker is up");
}

}  // namespace lakepipe::kafka

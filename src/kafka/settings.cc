#include "kafka/settings.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/numbers.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "kafka/login_settings.h"

namespace lakepipe::kafka {
namespace {

const Strings kPassedOn = SplitList(
    "security.protocol, sasl.mechanism, sasl.username, sasl.password, sasl.oauthbearer.method,"
    "sasl.oauthbearer.client.id, sasl.oauthbearer.client.secret, sasl.oauthbearer.scope, "
    "sasl.oauthbearer.extensions,"
    "sasl.oauthbearer.token.endpoint.url, sasl.kerberos.service.name, sasl.kerberos.principal,"
    "ssl.ca.location, ssl.ca.pem, ssl.certificate.location, ssl.certificate.pem, ssl.key.location, "
    "ssl.key.pem,"
    "ssl.key.password, ssl.keystore.location, ssl.keystore.password, ssl.crl.location, ssl.cipher.suites,"
    "ssl.endpoint.identification.algorithm, enable.ssl.certificate.verification, client.id, client.rack,"
    "client.dns.lookup, broker.address.family, isolation.level, check.crcs, fetch.min.bytes, fetch.max.bytes,"
    "fetch.wait.max.ms, max.partition.fetch.bytes, receive.message.max.bytes, queued.max.messages.kbytes,"
    "queued.min.messages, socket.timeout.ms, socket.keepalive.enable, socket.receive.buffer.bytes,"
    "socket.send.buffer.bytes, socket.connection.setup.timeout.ms, reconnect.backoff.ms, "
    "reconnect.backoff.max.ms,"
    "retry.backoff.ms, connections.max.idle.ms, metadata.max.age.ms,"
    "aws.region, aws.access_key_id, aws.secret_access_key, aws.session_token, aws.profile, aws.role_arn,"
    "aws.role_session_name, aws.role_external_id, aws.sts_region");

const Options kRenamed = {
    {"sasl.mechanisms", "sasl.mechanism"},
    {"sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"},
    {"sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"},
    {"ssl.truststore.location", "ssl.ca.location"},
    {"ssl.truststore.certificates", "ssl.ca.pem"},
    {"ssl.keystore.key", "ssl.key.pem"},
    {"ssl.keystore.certificate.chain", "ssl.certificate.pem"},
    {"fetch.max.wait.ms", "fetch.wait.max.ms"},
    {"fetch.message.max.bytes", "max.partition.fetch.bytes"},
    {"receive.buffer.bytes", "socket.receive.buffer.bytes"},
    {"send.buffer.bytes", "socket.send.buffer.bytes"},
    {"request.timeout.ms", "socket.timeout.ms"},
};

// They tune parts of Java's consumer that we do not have. docs/kafka.md lists them.
const Strings kIgnored = SplitList(
    "max.poll.records, max.poll.interval.ms, session.timeout.ms, heartbeat.interval.ms, key.deserializer,"
    "value.deserializer, enable.auto.commit, auto.commit.interval.ms, partition.assignment.strategy,"
    "ssl.truststore.type, ssl.keystore.type, ssl.truststore.password, ssl.protocol, ssl.enabled.protocols");

const Strings kLoadCode = SplitList(
    "plugin.library.paths, ssl.engine.location, ssl.engine.id, ssl.providers, sasl.kerberos.kinit.cmd,"
    "sasl.kerberos.keytab, interceptor.classes, metric.reporters, config.providers, security.providers,"
    "sasl.login.class, sasl.login.callback.handler.class, sasl.client.callback.handler.class,"
    "ssl.engine.factory.class");

std::string StartPolicy(const std::string& value) {
  const std::string policy = Lower(value);
  if (policy == "earliest" || policy == "smallest" || policy == "beginning") return "earliest";
  if (policy == "latest" || policy == "largest" || policy == "end") return "latest";
  if (policy == "none" || policy == "error") return "error";
  throw Error(kInvalid, "auto.offset.reset cannot be '{}'", Excerpt(value))
      .Hint("Use earliest, latest or none");
}

void ApplyOption(ClientSettings& settings, const std::string& written_key, std::string value) {
  std::string key = Lower(Trim(written_key));
  for (const std::string_view prefix : {"kafka.", "properties."}) {
    if (key.starts_with(prefix)) key.erase(0, prefix.size());
  }
  if (kRenamed.contains(key)) key = kRenamed.at(key);
  if (key.starts_with("cz.kafka.") || std::ranges::contains(kIgnored, key)) return;
  if (TranslateHandler(key, value, settings.options)) return;
  if (std::ranges::contains(kLoadCode, key)) {
    throw Error(kInvalid, "the Kafka setting {} is refused, because it loads or runs code on the server", key)
        .Hint("Leave it out");
  }
  if (key == "sasl.jaas.config") return TranslateJaas(value, settings.options);
  if (key == "auto.offset.reset") {
    settings.start_without_offsets = StartPolicy(value);
    return;
  }
  if (key == "lakepipe.reader") {
    settings.prefers_library_reader = Lower(value) == "librdkafka";
    if (settings.prefers_library_reader || Lower(value) == "lakepipe") return;
    throw Error(kInvalid, "lakepipe.reader cannot be '{}'", Excerpt(value))
        .Hint("Use lakepipe or librdkafka");
  }
  if (key == "bootstrap.servers" || key == "group.id") {
    if (value == (key == "group.id" ? settings.group : settings.brokers)) return;
    throw Error(kInvalid, "the Kafka setting {} contradicts the value given beside it", key)
        .Hint("Leave it out");
  }
  if (!std::ranges::contains(kPassedOn, key)) {
    Strings known = kPassedOn;
    known.insert(known.end(), {"sasl.jaas.config", "auto.offset.reset", "lakepipe.reader"});
    for (const auto& [name, ours] : kRenamed) known.push_back(name);
    throw Error(kInvalid, "unknown Kafka setting '{}'", Excerpt(written_key.substr(0, written_key.find('='))))
        .Hint("{}", Suggest(key, known, "The settings are listed in docs/kafka.md"));
  }
  if (key == "ssl.endpoint.identification.algorithm" && value.empty()) value = "none";
  if ((key.ends_with(".buffer.bytes") || key == "connections.max.idle.ms") && value == "-1") value = "0";
  if (key == "fetch.min.bytes" && value == "0") value = "1";
  if (key == "sasl.mechanism") value = Upper(value);
  // sasl.jaas.config may have given some.
  if (key == "sasl.oauthbearer.extensions" && settings.options.contains(key))
    value += "," + settings.options[key];
  const bool java_store =
      Lower(value).ends_with(".jks") || (key == "ssl.ca.location" && Lower(value).ends_with(".p12"));
  if (key.ends_with(".location") && java_store) {
    throw Error(kUnsupported, "{} names a Java key store, which cannot be read", written_key)
        .Hint(
            "Export trusted certificates as PEM (keytool -exportcert -rfc), and a key store as PKCS#12 "
            "(keytool -importkeystore -deststoretype pkcs12)");
  }
  settings.options[key] = std::move(value);
}

}  // namespace

ClientSettings MakeSettings(const std::string& brokers, const std::string& group, const Options& written) {
  ClientSettings settings{.brokers = brokers, .group = group};
  for (const auto& [key, value] : written) ApplyOption(settings, key, RevealSecret(key, value));
  const Strings addresses = SplitList(brokers);
  if (addresses.empty())
    throw Error(kInvalid, "no Kafka broker is given").Hint("Write them as 'host:9092,other:9092'");
  settings.brokers = Join(addresses, ",");
  CompleteLogin(settings);
  return settings;
}

std::string ClientSettings::Text(const std::string& key, const std::string& otherwise) const {
  const auto found = options.find(key);
  return found == options.end() ? otherwise : found->second;
}

int64_t ClientSettings::Number(const std::string& key, int64_t otherwise) const {
  return ParseInteger(Trim(Text(key))).value_or(otherwise);
}

bool ClientSettings::Flag(const std::string& key, bool otherwise) const {
  return ParseBoolean(Text(key)).value_or(otherwise);
}

int64_t MostMessageBytes(const ClientSettings& settings) {
  return settings.Number("receive.message.max.bytes", limits::kMessageBytes);
}

}  // namespace lakepipe::kafka

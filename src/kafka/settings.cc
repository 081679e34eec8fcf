#include "kafka/settings.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/numbers.h"
#include "base/secrets/secrets.h"
#include "base/text.h"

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
    "retry.backoff.ms, connections.max.idle.ms, metadata.max.age.ms");

const Options kRenamed = {
    {"sasl.mechanisms", "sasl.mechanism"},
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

// Splits `Module required user="a" password='b';` into words, without quotes and escapes.
Strings JaasWords(std::string_view text) {
  Strings words;
  for (size_t at = 0; (at = text.find_first_not_of(" \t\r\n=;\\", at)) != std::string_view::npos;) {
    std::string& word = words.emplace_back();
    if (const char quote = text[at]; quote == '"' || quote == '\'') {
      for (++at; at < text.size() && text[at] != quote; ++at) {
        word += text[at] == '\\' && at + 1 < text.size() ? text[++at] : text[at];
      }
      if (at++ == text.size()) throw Error(kInvalid, "sasl.jaas.config has a quote that is never closed");
    } else {
      const size_t end = std::min(text.find_first_of(" \t\r\n=;", at), text.size());
      word = text.substr(at, end - at);
      at = end;
    }
  }
  return words;
}

void TranslateJaas(const std::string& text, Options& options) {
  const Strings words = JaasWords(text);
  Options given;
  for (size_t i = 2; i + 1 < words.size(); i += 2) given[words[i]] = words[i + 1];
  const std::string module = words.empty() ? "" : words[0];
  const auto copy = [&](const char* from, const char* to) {
    if (!given.contains(from)) throw Error(kInvalid, "sasl.jaas.config lacks {}=\"...\"", from);
    options[to] = given[from];
  };
  if (module.ends_with("PlainLoginModule") || module.ends_with("ScramLoginModule")) {
    copy("username", "sasl.username");
    copy("password", "sasl.password");
    if (module.ends_with("PlainLoginModule")) options.try_emplace("sasl.mechanism", "PLAIN");
  } else if (module.ends_with("OAuthBearerLoginModule")) {
    copy("clientId", "sasl.oauthbearer.client.id");
    copy("clientSecret", "sasl.oauthbearer.client.secret");
    if (given.contains("scope")) copy("scope", "sasl.oauthbearer.scope");
    options["sasl.oauthbearer.method"] = "oidc";
  } else {
    throw Error(kUnsupported, "the login module in sasl.jaas.config is not supported")
        .Hint("Use PlainLoginModule, ScramLoginModule or OAuthBearerLoginModule");
  }
}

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
  if (key.starts_with("kafka.")) key.erase(0, 6);
  if (kRenamed.contains(key)) key = kRenamed.at(key);
  if (key.starts_with("cz.kafka.") || std::ranges::contains(kIgnored, key)) return;
  // Java names this class to turn on what librdkafka has built in.
  if (key == "sasl.login.callback.handler.class" && value.ends_with(".OAuthBearerLoginCallbackHandler"))
    return;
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
  // Otherwise librdkafka would run kinit in a shell, with the principal pasted into the command.
  settings.options["sasl.kerberos.min.time.before.relogin"] = "0";
  const auto protocol = settings.options.find("security.protocol");
  const bool sasl = protocol != settings.options.end() && Lower(protocol->second).starts_with("sasl");
  if (sasl && !settings.options.contains("sasl.mechanism")) {
    throw Error(kInvalid, "security.protocol {} needs sasl.mechanism", Excerpt(protocol->second))
        .Hint("Use PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512");
  }
  if (!sasl && settings.options.contains("sasl.username")) {
    throw Error(kInvalid, "a SASL user is given, but security.protocol does not use SASL")
        .Hint("Set it to SASL_SSL or SASL_PLAINTEXT");
  }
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

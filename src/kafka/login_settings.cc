#include "kafka/login_settings.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/text.h"

namespace lakepipe::kafka {
namespace {

constexpr const char* kMethod = "sasl.oauthbearer.method";
constexpr const char* kExtensions = "sasl.oauthbearer.extensions";
constexpr std::string_view kExtensionPrefix = "extension_";

const Options kTokenJaasOptions = {{"clientId", "sasl.oauthbearer.client.id"},
                                   {"clientSecret", "sasl.oauthbearer.client.secret"},
                                   {"scope", "sasl.oauthbearer.scope"},
                                   {"awsProfileName", "aws.profile"},
                                   {"awsRoleArn", "aws.role_arn"},
                                   {"awsRoleSessionName", "aws.role_session_name"},
                                   {"awsRoleExternalId", "aws.role_external_id"},
                                   {"awsRoleAccessKeyId", "aws.access_key_id"},
                                   {"awsRoleSecretAccessKey", "aws.secret_access_key"},
                                   {"awsRoleSessionToken", "aws.session_token"},
                                   {"awsStsRegion", "aws.sts_region"}};
// They have no bearing on who logs in.
const Strings kIgnoredJaasOptions = SplitList(
    "debug, serviceName, awsDebugCreds, awsMaxRetries, awsMaxBackOffTimeMs, awsAddDefaultProviders");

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

// From the module's name on. People also paste a property's name, a JAAS file's section, or quotes around it.
Strings ModuleEntry(std::string_view text) {
  text = Trim(text);
  if (text.size() > 1 && (text.front() == '"' || text.front() == '\'') && text.back() == text.front())
    text = text.substr(1, text.size() - 2);
  const Strings words = JaasWords(text);
  const auto is_module = [](const std::string& word) { return word.ends_with("LoginModule"); };
  if (std::ranges::count_if(words, is_module) > 1)
    throw Error(kInvalid, "sasl.jaas.config names more than one login module").Hint("Give only the client's");
  return {std::ranges::find_if(words, is_module), words.end()};
}

void AddExtension(const std::string& extension, Options& options) {
  std::string& all = options[kExtensions];
  all += (all.empty() ? "" : ",") + extension;
}

void TranslatePasswordModule(const Options& given, Options& options) {
  for (const std::string name : {"username", "password"}) {
    if (!given.contains(name)) throw Error(kInvalid, "sasl.jaas.config lacks {}=\"...\"", name);
    options["sasl." + name] = given.at(name);
  }
  if (given.contains("tokenauth") && EqualsIgnoreCase(given.at("tokenauth"), "true"))
    throw Error(kUnsupported, "delegation tokens (tokenauth in sasl.jaas.config) are not supported")
        .Hint("Log in as a user");
}

void TranslateTokenModule(const Options& given, Options& options) {
  for (const auto& [name, value] : given) {
    if (name.starts_with(kExtensionPrefix)) {
      AddExtension(name.substr(kExtensionPrefix.size()) + "=" + value, options);
    } else if (kTokenJaasOptions.contains(name)) {
      options[kTokenJaasOptions.at(name)] = value;
    } else if (!std::ranges::contains(kIgnoredJaasOptions, name)) {
      // With a quote in the wrong place, the name would be part of a secret.
      throw Error(kUnsupported, "sasl.jaas.config has an option that is not supported")
          .Hint("The options are extension_*, {}",
                Join(kTokenJaasOptions | std::views::keys | std::ranges::to<Strings>()));
    }
  }
}

// As in b-1.name.abc123.c2.kafka.eu-west-1.amazonaws.com. Empty if the name is another's.
std::string RegionInHost(const std::string& address) {
  const Strings labels = SplitList(Lower(address.substr(0, address.rfind(':'))), '.');
  for (size_t i = 0; i + 2 < labels.size(); ++i) {
    const bool is_service = labels[i] == "kafka" || labels[i] == "kafka-serverless";
    if (is_service && labels[i + 2] == "amazonaws") return labels[i + 1];
  }
  return "";
}

std::string MskRegion(const ClientSettings& settings) {
  std::string region = settings.Text("aws.region", RegionInHost(SplitList(settings.brokers)[0]));
  for (const char* variable : {"AWS_REGION", "AWS_DEFAULT_REGION"}) {
    if (const char* value = std::getenv(variable); region.empty() && value != nullptr) region = value;
  }
  if (region.empty())
    throw Error(kInvalid, "MSK's IAM login needs a region, and the broker's name does not tell it")
        .Hint("Set aws.region");
  return region;
}

void CompleteMsk(ClientSettings& settings) {
  Options& options = settings.options;
  options["aws.region"] = MskRegion(settings);
  for (const char* key : {"aws.region", "aws.sts_region"}) {
    const auto is_allowed = [](char c) { return (c >= 'a' && c <= 'z') || IsDigit(c) || c == '-'; };
    const std::string region = settings.Text(key);
    // With a letter at its end it is a zone.
    if (!std::ranges::all_of(region, is_allowed) || (!region.empty() && !IsDigit(region.back())))
      throw Error(kInvalid, "{} cannot be '{}'", key, Excerpt(options[key])).Hint("Write it as eu-west-1");
  }
  const bool has_id = options.contains("aws.access_key_id");
  if (has_id != options.contains("aws.secret_access_key") ||
      (has_id && options["aws.secret_access_key"].empty()))
    throw Error(kInvalid, "aws.access_key_id and aws.secret_access_key go together");
  if (!has_id && options.contains("aws.session_token"))
    throw Error(kInvalid, "aws.session_token needs aws.access_key_id and aws.secret_access_key");
  // MSK limits how many logins a broker takes in a second.
  if (!options.contains("reconnect.backoff.max.ms")) options.try_emplace("reconnect.backoff.ms", "1000");
}

void CompleteOAuth(const ClientSettings& settings) {
  for (const std::string part : {"token.endpoint.url", "client.id", "client.secret"}) {
    if (settings.Text("sasl.oauthbearer." + part).empty())
      throw Error(kInvalid, "OAUTHBEARER needs sasl.oauthbearer.{}", part)
          .Hint("For Amazon MSK's IAM login, set sasl.mechanism to AWS_MSK_IAM instead");
  }
}

// RFC 7628. A value may be a secret, so none is shown.
void CheckExtensions(const ClientSettings& settings) {
  for (const std::string& extension : SplitList(settings.Text(kExtensions))) {
    const std::string name = extension.substr(0, extension.find('='));
    const bool is_name = !name.empty() && name != "auth" && std::ranges::all_of(name, IsLetter);
    const bool is_printable = std::ranges::all_of(extension, [](char c) { return c >= ' ' && c <= '~'; });
    if (!is_name || !is_printable || !extension.contains('='))
      throw Error(kInvalid,
                  "an OAuth extension must be name=value, with only letters in its name and no comma");
  }
}

void CompleteTokenLogin(ClientSettings& settings) {
  const std::string method = settings.options[kMethod] = Lower(settings.Text(kMethod, "oidc"));
  CheckExtensions(settings);
  if (method == kMskMethod) return CompleteMsk(settings);
  if (method == "oidc") return CompleteOAuth(settings);
  throw Error(kInvalid, "{} cannot be '{}'", kMethod, Excerpt(method)).Hint("Use oidc or {}", kMskMethod);
}

}  // namespace

void TranslateJaas(const std::string& text, Options& options) {
  const Strings words = ModuleEntry(text);
  Options given;
  for (size_t i = 2; i + 1 < words.size(); i += 2) given[words[i]] = words[i + 1];
  // Flink and Spark put a prefix before the names of their copies.
  const std::string module = words.empty() ? "" : words[0];
  if (module.ends_with("PlainLoginModule")) {
    TranslatePasswordModule(given, options);
    options.try_emplace("sasl.mechanism", "PLAIN");
  } else if (module.ends_with("ScramLoginModule")) {
    TranslatePasswordModule(given, options);
  } else if (module.ends_with("OAuthBearerLoginModule")) {
    TranslateTokenModule(given, options);
    options.try_emplace("sasl.mechanism", "OAUTHBEARER");
  } else if (module.ends_with("IAMLoginModule")) {
    TranslateTokenModule(given, options);
    options.try_emplace("sasl.mechanism", "AWS_MSK_IAM");
  } else {
    throw Error(kUnsupported, "the login module in sasl.jaas.config is not supported")
        .Hint("Use PlainLoginModule, ScramLoginModule, OAuthBearerLoginModule or IAMLoginModule");
  }
}

bool TranslateHandler(const std::string& key, const std::string& value, Options& options) {
  if (key != "sasl.login.callback.handler.class" && key != "sasl.client.callback.handler.class") return false;
  const bool is_msk =
      value.ends_with(".IAMClientCallbackHandler") || value.ends_with(".IAMOAuthBearerLoginCallbackHandler");
  if (is_msk) options[kMethod] = kMskMethod;
  return is_msk || value.ends_with(".OAuthBearerLoginCallbackHandler");
}

void CompleteLogin(ClientSettings& settings) {
  Options& options = settings.options;
  // A broker that takes Java's mechanism takes this one on the same port.
  if (settings.Text("sasl.mechanism") == "AWS_MSK_IAM") {
    options["sasl.mechanism"] = "OAUTHBEARER";
    options[kMethod] = kMskMethod;
  }
  // Otherwise librdkafka would run kinit in a shell, with the principal pasted into the command.
  options["sasl.kerberos.min.time.before.relogin"] = "0";
  const std::string protocol = settings.Text("security.protocol");
  const bool uses_sasl = Lower(protocol).starts_with("sasl");
  const bool uses_token = settings.Text("sasl.mechanism") == "OAUTHBEARER";
  if (uses_sasl && !options.contains("sasl.mechanism")) {
    throw Error(kInvalid, "security.protocol {} needs sasl.mechanism", Excerpt(protocol))
        .Hint("Use PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM");
  }
  if (!uses_sasl && (uses_token || options.contains("sasl.username"))) {
    throw Error(kInvalid, "a SASL {} is given, but security.protocol does not use SASL",
                uses_token ? "mechanism" : "user")
        .Hint("Set it to SASL_SSL or SASL_PLAINTEXT");
  }
  const auto is_for_aws = [](const auto& option) { return option.first.starts_with("aws."); };
  const bool uses_msk = uses_token && Lower(settings.Text(kMethod)) == kMskMethod;
  if (const auto stray = std::ranges::find_if(options, is_for_aws); stray != options.end() && !uses_msk)
    throw Error(kInvalid, "{} is only for MSK's IAM login", stray->first)
        .Hint("Set sasl.mechanism to AWS_MSK_IAM");
  if (uses_token) CompleteTokenLogin(settings);
}

}  // namespace lakepipe::kafka

#include "planning/sources/registries.h"

#include "base/secrets/secrets.h"

namespace lakepipe::planning {
namespace {

struct RegistrySetting {
  std::string key;  // As this spelling has it.
  std::string value;

  std::string Revealed() const { return RevealSecret(key, value); }
};

struct RegistrySettings {
  RegistrySetting url;
  std::string user_info;
  RegistrySetting token;
  RegistrySetting issuer;
  RegistrySetting client_id;
  RegistrySetting client_secret;
  RegistrySetting scope;
  RegistrySetting logical_cluster;
  RegistrySetting identity_pool;
};

RegistrySetting TakeSetting(kafka::Options& options, const std::string& name) {
  RegistrySetting setting{name};
  std::erase_if(options, [&](const auto& option) {
    std::string key = Lower(Trim(option.first));
    for (const std::string_view prefix : {"kafka.", "schema.registry."}) {
      if (key.starts_with(prefix) && key != name) key.erase(0, prefix.size());
    }
    if (key == name) setting.value = option.second;
    return key == name;
  });
  return setting;
}

std::optional<OAuthClient> OAuthClientOf(const RegistrySettings& given) {
  const Strings needed = {given.issuer.value, given.client_id.value, given.client_secret.value};
  if (std::ranges::all_of(needed, &std::string::empty)) return std::nullopt;
  if (std::ranges::any_of(needed, &std::string::empty))
    throw Error(kInvalid, "{}, {} and {} go together", given.issuer.key, given.client_id.key,
                given.client_secret.key);
  return OAuthClient{CheckedUrl(given.issuer.Revealed(), given.issuer.key), given.client_id.Revealed(),
                     given.client_secret.Revealed(), given.scope.Revealed()};
}

std::shared_ptr<formats::SchemaRegistry> OpenRegistry(const Environment& environment,
                                                      const RegistrySettings& given) {
  formats::RegistryAccess access{.url = CheckedUrl(given.url.value, given.url.key),
                                 .oauth = OAuthClientOf(given)};
  if (!given.user_info.empty()) access.headers["Authorization"] = "Basic " + Base64(given.user_info);
  if (!given.token.value.empty()) access.headers["Authorization"] = "Bearer " + given.token.Revealed();
  if (!given.logical_cluster.value.empty())
    access.headers["target-sr-cluster"] = given.logical_cluster.Revealed();
  if (!given.identity_pool.value.empty())
    access.headers["Confluent-Identity-Pool-Id"] = given.identity_pool.Revealed();
  return environment.kafka_clients.Registry(access);
}

}  // namespace

std::shared_ptr<formats::SchemaRegistry> RegistryOf(const Environment& environment,
                                                    const ConnectorOptions& options) {
  if (!options.Has("schema_registry.endpoint")) return nullptr;
  const auto option = [&](const std::string& name) {
    const std::string key = "schema_registry." + name;
    return RegistrySetting{key, options.Text(key)};
  };
  const std::string user_info = option("api_key").Revealed() + ":" + option("api_secret").Revealed();
  return OpenRegistry(environment, {.url = option("endpoint"),
                                    .user_info = user_info == ":" ? "" : user_info,
                                    .token = option("token"),
                                    .issuer = option("issuer_endpoint"),
                                    .client_id = option("client_id"),
                                    .client_secret = option("client_secret"),
                                    .scope = option("scope"),
                                    .logical_cluster = option("logical_cluster"),
                                    .identity_pool = option("identity_pool_id")});
}

std::shared_ptr<formats::SchemaRegistry> TakeRegistry(const Environment& environment,
                                                      kafka::Options& options) {
  const auto take = [&](const std::string& name) { return TakeSetting(options, name); };
  const RegistrySettings given{.url = take("schema.registry.url"),
                               .user_info = take("basic.auth.user.info").Revealed(),
                               .token = take("bearer.auth.token"),
                               .issuer = take("bearer.auth.issuer.endpoint.url"),
                               .client_id = take("bearer.auth.client.id"),
                               .client_secret = take("bearer.auth.client.secret"),
                               .scope = take("bearer.auth.scope"),
                               .logical_cluster = take("bearer.auth.logical.cluster"),
                               .identity_pool = take("bearer.auth.identity.pool.id")};
  // The other settings tell what these would.
  take("basic.auth.credentials.source");
  take("bearer.auth.credentials.source");
  return given.url.value.empty() ? nullptr : OpenRegistry(environment, given);
}

}  // namespace lakepipe::planning

#include "iceberg/stores/azure_account.h"

#include "base/http_client.h"
#include "base/secrets/secrets.h"
#include "iceberg/stores/object_store.h"

namespace lakepipe::iceberg {
namespace {

const Strings kAccountNames = {"adls.auth.shared-key.account.name", "adls.account-name"};
const Strings kAccountKeys = {"adls.auth.shared-key.account.key", "adls.account-key"};

bool IsAzures(const std::string& url) {
  return std::ranges::any_of(
      SplitList("core.windows.net,core.usgovcloudapi.net,core.chinacloudapi.cn,fabric.microsoft.com"),
      [&](const std::string& domain) { return IsInDomain(url, domain); });
}

// Java takes a URL under this name, which may end in a token. Everybody else takes Name=value;Name=value.
AzureAccount FromConnectionString(const std::string& text) {
  if (text.starts_with("http://") || text.starts_with("https://")) {
    const size_t query = std::min(text.find('?'), text.size());
    return {.url = CheckedUrl(text.substr(0, query), "adls.connection-string"),
            .sas_token = text.substr(query)};
  }
  Properties parts;
  for (const std::string& part : SplitList(text, ';')) {
    const size_t equals = part.find('=');
    if (equals != std::string::npos) parts[Lower(part.substr(0, equals))] = part.substr(equals + 1);
  }
  AzureAccount account{parts["accountname"], parts["blobendpoint"], parts["sharedaccesssignature"],
                       parts["accountkey"]};
  if (!text.empty() && account.name.empty() && account.url.empty())
    throw Error(kInvalid, "Azure's connection string has neither AccountName nor BlobEndpoint");
  if (account.url.empty() && !parts["endpointsuffix"].empty())
    account.url = fmt::format("https://{}.blob.{}", account.name, parts["endpointsuffix"]);
  if (!account.url.empty()) account.url = CheckedUrl(account.url, "the connection string's BlobEndpoint");
  return account;
}

void FillIn(std::string& value, const std::string& fallback) {
  if (value.empty()) value = fallback;
}

AzureAccount FromSettings(const Properties& settings, const std::string& host, const std::string& name) {
  const auto for_this_account = [&](const std::string& setting) {
    return FirstOf(settings, {setting + "." + host, setting + "." + name, setting});
  };
  AzureAccount account = FromConnectionString(for_this_account("adls.connection-string"));
  FillIn(account.name, FirstOf(settings, kAccountNames));
  FillIn(account.key, FirstOf(settings, kAccountKeys));
  // First, since it may have been vended.
  if (std::string token = for_this_account("adls.sas-token"); !token.empty()) account.sas_token = token;
  account.tenant_id = FirstOf(settings, {"adls.tenant-id"});
  account.client_id = FirstOf(settings, {"adls.client-id"});
  account.client_secret = FirstOf(settings, {"adls.client-secret"});
  return account;
}

// The variables of Azure's command line.
AzureAccount FromEnvironment() {
  const auto variable = [](const char* name) { return FirstOf({}, {}, {name}); };
  AzureAccount account = FromConnectionString(variable("AZURE_STORAGE_CONNECTION_STRING"));
  FillIn(account.name, variable("AZURE_STORAGE_ACCOUNT"));
  FillIn(account.key, variable("AZURE_STORAGE_KEY"));
  FillIn(account.sas_token, variable("AZURE_STORAGE_SAS_TOKEN"));
  return account;
}

// As in Arrow, an authority that starts with a dot follows the account's name, and any other precedes it.
std::string UrlFromAuthority(const Properties& settings, const std::string& name) {
  const std::string authority = FirstOf(settings, {"adls.blob-storage-authority"});
  if (authority.empty()) return "";
  std::string scheme = FirstOf(settings, {"adls.blob-storage-scheme"});
  FillIn(scheme, "https");
  return CheckedUrl(scheme + "://" + (authority[0] == '.' ? name + authority : authority + "/" + name),
                    "adls.blob-storage-scheme with adls.blob-storage-authority");
}

}  // namespace

AzureAccount AzureAccount::Of(const ObjectUri& object, const Properties& settings) {
  AzureAccount servers = FromEnvironment();
  std::string name = object.host.substr(0, object.host.find('.'));
  FillIn(name, FromSettings(settings, "", "").name);
  FillIn(name, servers.name);
  if (name.empty()) {
    throw Error(kInvalid, "{} names no storage account", object.root)
        .Hint("Write abfss://container@account.dfs.core.windows.net/path");
  }
  if (!servers.name.empty() && servers.name != name) servers = {};
  const std::string host = object.host.contains('.') ? object.host : name + ".dfs.core.windows.net";

  AzureAccount account = FromSettings(settings, host, name);
  account.name = name;
  FillIn(account.url, UrlFromAuthority(settings, name));
  const bool is_chosen = !account.url.empty();
  FillIn(account.url, servers.url);
  FillIn(account.url, "https://" + host);
  account.url = ReplaceAll(account.url, ".dfs.", ".blob.");
  // A manifest can name any host, and a statement any endpoint.
  const bool is_trusted = IsAzures(account.url) || account.url == servers.url;
  if (!is_trusted && !(is_chosen && account.has_credential())) {
    throw Error(kInvalid, "{} is not Azure's, so it gets only credentials that are given with it",
                account.url)
        .Hint("Give its endpoint and a key or a token in adls.connection-string");
  }
  if (!account.has_credential()) {
    account.sas_token = servers.sas_token;
    account.key = servers.key;
  }
  return account;
}

void CheckAzureSettings(const Properties& settings) {
  const auto given = std::ranges::count_if(SplitList("adls.tenant-id,adls.client-id,adls.client-secret"),
                                           [&](const std::string& name) { return settings.contains(name); });
  if (given == 1 || given == 2)
    throw Error(kInvalid, "adls.tenant-id, adls.client-id and adls.client-secret go together");
  if (const std::string key = FirstOf(settings, kAccountKeys); !IsSecretReference(key) && !FromBase64(key))
    throw Error(kInvalid, "an Azure account's key is in Base64").Hint("Give a token as adls.sas-token");
  UrlFromAuthority(settings, "account");
  for (const auto& [name, value] : settings) {
    if (name.starts_with("adls.connection-string") && !IsSecretReference(value)) FromConnectionString(value);
  }
}

}  // namespace lakepipe::iceberg

#pragma once

#include "iceberg/io/object_uri.h"
#include "iceberg/stores/store_settings.h"

namespace lakepipe::iceberg {

// Where a storage account's Blob service is, and how to sign in. Without a token, a key or a client's secret,
// that is Azure's default chain. Private to this folder.
struct AzureAccount {
  std::string name;
  std::string url;  // https://name.blob.core.windows.net, or an emulator's http://host:port/name.
  std::string sas_token;
  std::string key;
  std::string tenant_id;
  std::string client_id;
  std::string client_secret;

  // From Java's names for the settings or PyIceberg's, and then from the environment. Throws kInvalid.
  static AzureAccount Of(const ObjectUri& object, const Properties& settings);

  bool has_credential() const { return !sas_token.empty() || !key.empty() || !client_secret.empty(); }
  bool operator==(const AzureAccount&) const = default;
};

}  // namespace lakepipe::iceberg

#include "iceberg/catalog/google_login.h"

#include <openssl/evp.h>
#include <openssl/pem.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "iceberg/stores/store_settings.h"

namespace lakepipe::iceberg {
namespace {

constexpr const char* kGoogleScope = "https://www.googleapis.com/auth/cloud-platform";
constexpr int64_t kAssertionSeconds = 3600;

std::string Base64Url(std::string_view bytes) {
  return ReplaceAll(ReplaceAll(ReplaceAll(Base64(bytes), "+", "-"), "/", "_"), "=", "");
}

std::string SignWithRsa(const std::string& private_key, std::string_view text) {
  const std::shared_ptr<BIO> pem(BIO_new_mem_buf(private_key.c_str(), -1), BIO_free);
  // Without this, OpenSSL would ask the terminal for an encrypted key's password.
  const auto no_password = [](char*, int, int, void*) { return 0; };
  const std::shared_ptr<EVP_PKEY> key(PEM_read_bio_PrivateKey(pem.get(), nullptr, no_password, nullptr),
                                      EVP_PKEY_free);
  const std::shared_ptr<EVP_MD_CTX> signer(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  size_t size = key ? EVP_PKEY_get_size(key.get()) : 0;
  std::string signature(size, '\0');
  if (!key || EVP_DigestSignInit(signer.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(signer.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     reinterpret_cast<const unsigned char*>(text.data()), text.size()) != 1)
    throw Error(kInvalid, "the service account's private_key cannot sign")
        .Hint("Give its key's file unchanged");
  return signature.substr(0, size);
}

HttpCall CallWithKey(const Json& key) try {
  if (key.at("type") != "service_account")
    throw Error(kInvalid, "Google's credentials for a catalog must be a service account's key");
  const std::string url =
      CheckedUrl(key.value("token_uri", "https://oauth2.googleapis.com/token"), "token_uri");
  const int64_t now = NowMillis() / 1000;
  const Json header = {{"alg", "RS256"}, {"typ", "JWT"}, {"kid", key.value("private_key_id", "")}};
  const Json claims = {{"iss", key.at("client_email")},
                       {"scope", kGoogleScope},
                       {"aud", url},
                       {"iat", now},
                       {"exp", now + kAssertionSeconds}};
  const std::string signed_part = Base64Url(header.dump()) + "." + Base64Url(claims.dump());
  return {
      "POST",
      url,
      {{"Content-Type", "application/x-www-form-urlencoded"}},
      fmt::format("grant_type={}&assertion={}.{}", FormEncode("urn:ietf:params:oauth:grant-type:jwt-bearer"),
                  signed_part, Base64Url(SignWithRsa(key.at("private_key"), signed_part)))};
} catch (const Json::exception&) {
  throw Error(kInvalid, "Google's credentials are not the JSON of a service account's key");
}

}  // namespace

bool UsesGoogleLogin(const Properties& settings) {
  const std::string type = Lower(FirstOf(settings, {"rest.auth.type"}));
  return type == "google" || type.ends_with(".googleauthmanager") ||
         settings.contains("gcp.auth.credentials-json");
}

HttpCall GoogleTokenCall(const Properties& settings) {
  if (const std::string key = FirstOf(settings, {"gcp.auth.credentials-json"}); !key.empty())
    return CallWithKey(Json::parse(key, nullptr, false));
  if (!IsInDomain(settings.at("uri"), "googleapis.com")) {
    throw Error(kInvalid, "{} is not Google's, so it does not get the server's own Google token",
                settings.at("uri"))
        .Hint("Give gcp.auth.credentials-json");
  }
  if (const std::string path = FirstOf({}, {}, {"GOOGLE_APPLICATION_CREDENTIALS"}); !path.empty()) {
    std::ifstream file(path);
    if (!file) throw Error(kInvalid, "the file in GOOGLE_APPLICATION_CREDENTIALS cannot be read");
    return CallWithKey(Json::parse(file, nullptr, false));
  }
  const std::string host = FirstOf({}, {}, {"GCE_METADATA_HOST"});
  return {.url = fmt::format("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                             host.empty() ? "metadata.google.internal" : host),
          .headers = {{"Metadata-Flavor", "Google"}}};
}

}  // namespace lakepipe::iceberg

#include "base/secrets/secrets.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/text.h"

namespace lakepipe {
namespace {

constexpr std::string_view kOpening = "secret('";
constexpr std::string_view kClosing = "')";
constexpr size_t kLongestName = 200;
constexpr size_t kSecretBytes = size_t{64} * 1024;

std::string secrets_folder;

bool IsName(std::string_view name) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || IsDigit(c) || c == '_' || c == '-' || c == '.';
  };
  return !name.empty() && name.size() <= kLongestName && name[0] != '.' && std::ranges::all_of(name, allowed);
}

std::string_view NameIn(std::string_view reference) {
  return reference.substr(kOpening.size(), reference.size() - kOpening.size() - kClosing.size());
}

bool IsCredential(std::string_view key) {
  static const Strings kWords = SplitList(
      "password,passphrase,secret,token,credential,jaas,.pem,keystore.key,username,user.info,api_key,key-id,"
      "key_id,header.,account-key,account_key,shared-key,shared_key,connection-string,connection_string,sse."
      "key,"
      "adls.client");
  return std::ranges::any_of(kWords,
                             [lower = Lower(key)](const std::string& word) { return lower.contains(word); });
}

std::string ReadSecretFile(const std::string& path, std::string_view name) {
  std::ifstream file(path, std::ios::binary);
  std::string value(kSecretBytes + 1, '\0');
  if (!file) throw Error(kInvalid, "the file of the secret '{}' cannot be read", name);
  value.resize(file.read(value.data(), std::ssize(value)).gcount());
  if (value.size() > kSecretBytes)
    throw Error(kLimitExceeded, "the secret '{}' has more than {} bytes", name, kSecretBytes);
  // Editors and echo add these.
  if (value.starts_with(kByteOrderMark)) value.erase(0, kByteOrderMark.size());
  while (value.ends_with('\n') || value.ends_with('\r')) value.pop_back();
  return value;
}

}  // namespace

void SetSecretsFolder(const std::string& folder) {
  if (std::error_code ignored; !folder.empty() && !std::filesystem::is_directory(folder, ignored))
    throw Error(kNotFound, "the secrets folder {} is not there", folder);
  secrets_folder = folder;
}

std::string SecretReference(std::string_view name) {
  if (!IsName(name))
    throw Error(kInvalid, "a secret's name has 1 to {} letters, digits, _, - or ., and starts with no dot",
                kLongestName);
  return fmt::format("{}{}{}", kOpening, name, kClosing);
}

bool IsSecretReference(std::string_view value) {
  return value.size() > kOpening.size() + kClosing.size() && value.starts_with(kOpening) &&
         value.ends_with(kClosing) && IsName(NameIn(value));
}

std::string RevealSecret(std::string_view key, const std::string& value) {
  if (!IsSecretReference(value)) return value;
  if (!IsCredential(key))
    throw Error(kInvalid, "{} cannot be a secret", Excerpt(key))
        .Hint("secret() is for users, passwords, keys and tokens");
  const std::string_view name = NameIn(value);
  const std::string variable = "LAKEPIPE_SECRET_" + Upper(ReplaceAll(ReplaceAll(name, "-", "_"), ".", "_"));
  if (const char* found = std::getenv(variable.c_str())) return found;
  const std::string path = fmt::format("{}/{}", secrets_folder, name);
  if (std::error_code ignored; !secrets_folder.empty() && std::filesystem::is_regular_file(path, ignored))
    return ReadSecretFile(path, name);
  throw Error(kInvalid, "there is no secret '{}'", name)
      .Hint("Start the server with {} set, or put a file of that name in its --secrets-dir", variable);
}

}  // namespace lakepipe

#include "server/http/access.h"

#include <openssl/ssl.h>

#include <fstream>
#include <iterator>
#include <sstream>

#include "base/error.h"
#include "base/handle.h"
#include "base/ids.h"
#include "base/limits.h"
#include "base/text.h"
#include "server/http/address.h"

namespace lakepipe::server {
namespace {

constexpr size_t kShortestToken = 16;

std::string ReadFile(const std::string& path, std::string_view what) {
  std::ifstream file(path, std::ios::binary);
  std::string text(limits::kMiB + 1, '\0');
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  if (!file.is_open() || file.bad()) throw Error(kNotFound, "cannot read the {} {}", what, path);
  if (text.size() > limits::kMiB) throw Error(kLimitExceeded, "the {} {} is larger than 1 MiB", what, path);
  return text;
}

}  // namespace

Tls Tls::Load(const std::string& certificate_file, const std::string& key_file) {
  if (certificate_file.empty() || key_file.empty())
    throw Error(kInvalid, "TLS needs both --tls-cert and --tls-key");
  Tls tls{certificate_file, key_file, ReadFile(certificate_file, "certificate"), ReadFile(key_file, "key")};
  const Handle<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_server_method()));
  // Otherwise OpenSSL would ask the terminal for a password.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context.get(), certificate_file.c_str()) != 1)
    throw Error(kInvalid, "{} is not a PEM certificate", certificate_file);
  if (SSL_CTX_use_PrivateKey_file(context.get(), key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1)
    throw Error(kInvalid, "{} is not the key of {}", key_file, certificate_file)
        .Hint("It must be PEM, without a password");
  return tls;
}

void Access::LoadTokens(const std::string& path) {
  std::string text = ReadFile(path, "token file");
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  if (!IsUtf8(text) || text.contains('\0'))
    throw Error(kInvalid, "the token file {} is not UTF-8", path).Hint("Save it as UTF-8");
  std::istringstream lines(ReplaceAll(ReplaceAll(text, "\r\n", "\n"), "\r", "\n"));
  std::map<std::string, std::string> roles;
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    std::istringstream stream(line);
    Strings words;
    for (std::string word; stream >> word && !word.starts_with('#');) words.push_back(word);
    if (words.empty()) continue;
    // Any word of a faulty line may be the token, so none is quoted.
    const auto require = [&](bool holds, std::string_view problem) {
      if (!holds)
        throw Error(kInvalid, "line {} of {} {}", number, path, problem)
            .Hint("Write: name admin|reader token. 'openssl rand -hex 32' makes a token");
    };
    require(words.size() == 3, "does not have three words");
    const std::string role = Lower(words[1]);
    require(role == "admin" || role == "reader", "has an unknown role");
    require(words[0].size() <= limits::kNameBytes, "has too long a name");
    require(words[2].size() >= kShortestToken,
            fmt::format("has a token of fewer than {} characters", kShortestToken));
    require(
        std::ranges::all_of(words[2], [](char c) { return c > ' ' && c <= '~' && c != '"' && c != '\''; }),
        "has a token with quotes, or with characters outside ASCII");
    require(roles.try_emplace(words[0], role).first->second == role, "gives a name a second role");
    require(users_.try_emplace(Digest(words[2]), words[0]).second, "repeats a token");
    if (role == "reader") readers_.insert(words[0]);
  }
  if (users_.empty())
    throw Error(kInvalid, "the token file {} has no token", path)
        .Hint("Write lines of: name admin|reader token");
}

std::string Access::UserOf(std::string_view authorization) const {
  constexpr std::string_view kScheme = "Bearer ";
  if (!has_tokens()) return ServerUser();
  if (!EqualsIgnoreCase(authorization.substr(0, kScheme.size()), kScheme))
    throw Error(kUnauthenticated, "this server needs a token")
        .Hint("Send 'Authorization: Bearer <token>', or set LAKEPIPE_TOKEN for lakepipe sql");
  const auto user = users_.find(Digest(Trim(authorization.substr(kScheme.size()))));
  if (user == users_.end())
    throw Error(kUnauthenticated, "the token is not known").Hint("Use one from the server's --token-file");
  return user->second;
}

}  // namespace lakepipe::server

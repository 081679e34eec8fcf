#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

namespace lakepipe::server {

// A certificate chain and its key, both PEM.
struct Tls {
  std::string certificate_file;
  std::string key_file;
  std::string certificate;
  std::string key;

  // Throws unless the two belong together.
  static Tls Load(const std::string& certificate_file, const std::string& key_file);
};

// Who may call, on every front door. By default everybody, as the user who runs the server.
class Access {
 public:
  // Lines of a name, a role and a token.
  void LoadTokens(const std::string& path);

  // The name behind an Authorization header. Throws kUnauthenticated.
  std::string UserOf(std::string_view authorization) const;
  bool has_tokens() const { return !users_.empty(); }
  const std::set<std::string>& readers() const { return readers_; }

  std::optional<Tls> tls;

 private:
  // By the token's digest, so that the time of a search says nothing about a token.
  std::map<std::string, std::string> users_;
  std::set<std::string> readers_;
};

}  // namespace lakepipe::server

#include "server/http/address.h"

#include <pwd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace lakepipe::server {

Address Address::Parse(const std::string& text) {
  const size_t colon = text.rfind(':');
  const int64_t port = colon == std::string::npos ? -1 : ParseInteger(text.substr(colon + 1)).value_or(-1);
  if (port < 0 || port > UINT16_MAX || colon == 0)
    throw Error(kInvalid, "'{}' is not an address", Excerpt(text)).Hint("Write it as 127.0.0.1:8640");
  return {text.starts_with('[') ? text.substr(1, colon - 2) : text.substr(0, colon), static_cast<int>(port)};
}

bool Address::is_loopback() const {
  return EqualsIgnoreCase(host, "localhost") || host == "::1" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

std::string Address::ToString() const {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

const std::string& ServerUser() {
  static const std::string kName = [] {
    const passwd* user = getpwuid(geteuid());
    return user != nullptr ? std::string(user->pw_name) : std::to_string(geteuid());
  }();
  return kName;
}

}  // namespace lakepipe::server

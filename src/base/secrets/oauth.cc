#include "base/secrets/oauth.h"

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/http_client.h"
#include "base/json.h"
#include "base/numbers.h"
#include "base/text.h"

namespace lakepipe {
namespace {

constexpr int64_t kUnknownLifetimeSeconds = 60;
constexpr int64_t kLongestLifetimeSeconds = 86'400;

// Some endpoints give it as text.
int64_t LifetimeSeconds(const Json& granted) {
  const Json told = granted.value("expires_in", Json());
  const auto seconds = ParseInteger(told.is_string() ? told.get<std::string>() : told.dump());
  return seconds > 0 ? std::min(seconds.value_or(0), kLongestLifetimeSeconds) : kUnknownLifetimeSeconds;
}

// Only OAuth's own codes are passed on, since an endpoint's other words may quote the request.
std::string ExplainRefusal(const HttpAnswer& answer, const Json& body) {
  static const Strings kCodes = SplitList(
      "invalid_request, invalid_client, invalid_grant, unauthorized_client, unsupported_grant_type, "
      "invalid_scope");
  if (answer.status == 0) return Excerpt(answer.body, 200);
  const Json code = body.value("error", Json());
  const bool is_known = code.is_string() && std::ranges::contains(kCodes, code.get<std::string>());
  return fmt::format("it answers with status {}{}", answer.status,
                     is_known ? fmt::format(" ({})", code.get<std::string>()) : "");
}

}  // namespace

BearerToken TokenCache::Get() {
  const std::scoped_lock lock(mutex_);
  if (NowMillis() < renew_at_ms_) return token_;
  try {
    token_ = fetch_();
  } catch (const Error&) {
    if (NowMillis() >= token_.expires_at_ms) throw;
  }
  const int64_t now = NowMillis();
  renew_at_ms_ = now + (token_.expires_at_ms - now) / 2;
  return token_;
}

void TokenCache::Forget() {
  const std::scoped_lock lock(mutex_);
  token_ = {};
  renew_at_ms_ = 0;
}

BearerToken RequestToken(const OAuthClient& client, ErrorCode failure) {
  const int64_t asked_at_ms = NowMillis();
  const std::string scope = client.scope.empty() ? "" : "&scope=" + FormEncode(client.scope);
  const HttpAnswer answer =
      HttpClient().Send({.method = "POST",
                         .url = client.token_url,
                         .headers = {{"Authorization", "Basic " + Base64(client.id + ":" + client.secret)},
                                     {"Accept", "application/json"},
                                     {"Content-Type", "application/x-www-form-urlencoded"}},
                         .body = "grant_type=client_credentials" + scope});
  const auto shallow = [](int depth, Json::parse_event_t, const Json&) { return depth < 2; };
  Json body = Json::parse(answer.body, shallow, false);
  if (!body.is_object()) body = Json::object();
  if (answer.status != 200 || !body["access_token"].is_string()) {
    throw Error(failure, "the token endpoint gives no token: {}", ExplainRefusal(answer, body))
        .Hint("Check its URL, and the client's id, secret and scope");
  }
  return {body["access_token"].get<std::string>(), asked_at_ms + 1000 * LifetimeSeconds(body)};
}

}  // namespace lakepipe

#include "iceberg/catalog/rest_client.h"

#include <thread>

#include "base/numbers.h"
#include "iceberg/catalog/catalog.h"

namespace lakepipe::iceberg {
namespace {

constexpr int kReadAttempts = 3;
constexpr int kMostPages = 10'000;

std::string At(const Properties& settings, const std::string& key, const std::string& fallback = "") {
  return settings.contains(key) ? settings.at(key) : fallback;
}

Properties SigningKeys(const Properties& settings) {
  Properties keys;
  const std::string family = settings.contains("rest.access-key-id") ? "rest." : "s3.";
  for (const std::string part : {"access-key-id", "secret-access-key", "session-token"})
    keys["s3." + part] = At(settings, family + part);
  return keys;
}

RestClient::Answer Read(const HttpAnswer& http) {
  const auto bounded = [](int depth, Json::parse_event_t, const Json&) { return depth < 1000; };
  RestClient::Answer answer{http.status, Json::parse(http.body, bounded, false)};
  if (!answer.body.is_object()) answer.body = Json::object();
  if (answer.ok()) return answer;
  const Json error = answer.body.value("error", Json());
  const Json text = error.is_object() ? error.value("message", Json()) : error;
  answer.problem = http.status == 0
                       ? http.body
                       : fmt::format("status {}{}", http.status,
                                     text.is_string() ? ", " + Excerpt(text.get<std::string>(), 400) : "");
  return answer;
}

}  // namespace

const Strings& RestSettingNames() {
  static const Strings kNames = SplitList(
      "uri, warehouse, prefix, token, credential, scope, oauth2-server-uri, audience, resource, "
      "rest.sigv4-enabled,"
      "rest.signing-region, rest.signing-name, rest.access-key-id, rest.secret-access-key, "
      "rest.session-token");
  return kNames;
}

RestClient::RestClient(const Properties& settings) : local_(settings), signing_keys_(SigningKeys(settings)) {
  local_["uri"] = CheckedUrl(local_["uri"], "the catalog's URL");
  if (local_.contains("oauth2-server-uri")) CheckedUrl(local_["oauth2-server-uri"], "oauth2-server-uri");
}

void RestClient::Fail(std::string_view action, const Answer& answer) const {
  const bool refused = answer.status == 401 || answer.status == 403 || answer.status == 419;
  throw Error(answer.status == 400 || answer.status == 406 ? kInvalid : kCatalogUnavailable,
              "cannot {} in the catalog at {}: {}", action, local_.at("uri"),
              answer.ok() ? "its answer is not Iceberg's" : answer.problem)
      .Hint("{}", refused ? "Check its token or credential, and what that is allowed to do" : "");
}

std::string RestClient::Bearer(const Properties& settings) {
  const std::string credential = At(settings, "credential");
  if (credential.empty()) return At(settings, "token");
  const std::scoped_lock lock(token_mutex_);
  if (SteadyClock::now() < renew_token_at_) return token_;
  const size_t colon = credential.find(':');
  std::string form =
      fmt::format("grant_type=client_credentials&client_secret={}&scope={}",
                  FormEncode(credential.substr(colon + 1)), FormEncode(At(settings, "scope", "catalog")));
  if (colon != std::string::npos) form += "&client_id=" + FormEncode(credential.substr(0, colon));
  for (const std::string key : {"audience", "resource"}) {
    if (settings.contains(key)) form += fmt::format("&{}={}", key, FormEncode(settings.at(key)));
  }
  Answer answer = Read(http_.Send({"POST",
                                   At(settings, "oauth2-server-uri", settings.at("uri") + "/v1/oauth/tokens"),
                                   {{"Content-Type", "application/x-www-form-urlencoded"}},
                                   form}));
  if (answer.status == 400) answer.status = 401;
  if (!answer.ok() || !answer.body["access_token"].is_string()) Fail("get a token", answer);
  const double seconds =
      answer.body["expires_in"].is_number() ? answer.body["expires_in"].get<double>() : 3600;
  renew_token_at_ =
      SteadyClock::now() + Millis(static_cast<int64_t>(std::clamp(seconds, 0.0, 86'400.0) * 750));
  return token_ = answer.body["access_token"];
}

RestClient::Answer RestClient::Send(const Properties& settings, HttpCall call, const std::string& token) {
  call.headers = {{"Content-Type", "application/json"},
                  {"X-Iceberg-Access-Delegation", "vended-credentials"}};
  for (const auto& [key, value] : settings) {
    if (key.starts_with("header.")) call.headers[key.substr(7)] = value;
  }
  const bool signs = ParseBoolean(At(settings, "rest.sigv4-enabled")).value_or(false);
  for (int attempt = 1;; ++attempt) {
    if (const std::string bearer = token.empty() || attempt > 1 ? Bearer(settings) : token; !bearer.empty())
      call.headers[signs ? "Original-Authorization" : "Authorization"] = "Bearer " + bearer;
    if (signs) {
      call.signing = signing_keys_.Get();
      call.signing->region =
          settings.contains("rest.signing-region") ? settings.at("rest.signing-region") : RegionOf(settings);
      call.signing->service = At(settings, "rest.signing-name", "execute-api");
    }
    Answer answer = Read(http_.Send(call));
    const bool expired = (answer.status == 401 || answer.status == 419) && attempt == 1;
    const bool busy = answer.status == 429 || (call.method == "GET" && answer.status >= 500);
    if (attempt == kReadAttempts || (!expired && !busy)) return answer;
    if (busy) std::this_thread::sleep_for(Millis(200) * attempt);
    const std::scoped_lock lock(token_mutex_);
    if (expired) renew_token_at_ = {};
  }
}

const Properties& RestClient::settings() {
  const std::scoped_lock lock(settings_mutex_);
  if (settings_) return *settings_;
  const std::string query =
      local_.contains("warehouse") ? "?warehouse=" + PathEncode(local_.at("warehouse")) : "";
  Answer answer = Send(local_, {.url = local_.at("uri") + "/v1/config" + query}, "");
  if (!answer.ok() || !(answer.body.contains("defaults") || answer.body.contains("overrides")))
    Fail("read the configuration", answer);
  Properties merged = local_;
  for (const char* part : {"defaults", "overrides"}) {
    for (const auto& [key, value] : answer.body[part].items()) {
      if (value.is_string() && (part[0] == 'o' || !merged.contains(key))) merged[key] = value;
    }
  }
  merged["uri"] = CheckedUrl(merged["uri"], "the URL that the catalog gave");
  return *(settings_ = std::move(merged));
}

RestClient::Answer RestClient::Call(const std::string& method, const std::string& path, const Json& body,
                                    const std::string& token) {
  const Properties& all = settings();
  const std::string prefix = At(all, "prefix");
  return Send(all,
              {.method = method,
               .url = fmt::format("{}/v1/{}{}{}", all.at("uri"), prefix, prefix.empty() ? "" : "/", path),
               .body = body.is_null() ? "" : body.dump()},
              token);
}

Json RestClient::List(const std::string& path, const std::string& key) {
  Json items = Json::array();
  std::string next;
  for (int page = 0; page < kMostPages; ++page) {
    Answer answer = Call("GET", path + "?pageToken=" + PathEncode(next));
    if (answer.status == 404) return items;
    if (!answer.ok()) Fail("list the " + key, answer);
    for (Json& item : answer.body[key]) items.push_back(std::move(item));
    const Json& token = answer.body["next-page-token"];
    if (!token.is_string() || (next = token).empty()) return items;
  }
  throw Error(kLimitExceeded, "the catalog's list of {} has more than {} pages", key, kMostPages);
}

std::string RestClient::NamespacePath(const std::string& name) {
  Strings levels = SplitList(name, '.');
  for (std::string& level : levels) level = PathEncode(level);
  return "namespaces/" + Join(levels, At(settings(), "namespace-separator", "%1F"));
}

}  // namespace lakepipe::iceberg

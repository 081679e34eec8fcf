#include "base/http_client.h"

#include <cpr/cpr.h>

#include "base/ids.h"
#include "base/limits.h"
#include "base/text.h"

namespace lakepipe {
namespace {

int CountRequest(void* count, char*, char*, int, int) {
  ++*static_cast<int*>(count);
  return CURL_PREREQFUNC_OK;
}

}  // namespace

struct HttpClient::Connection : cpr::Session {};

HttpClient::HttpClient() = default;
HttpClient::~HttpClient() = default;

HttpAnswer HttpClient::Send(const HttpCall& call) {
  std::unique_lock lock(mutex_);
  std::unique_ptr<Connection> session =
      idle_.empty() ? std::make_unique<Connection>() : std::move(idle_.back());
  if (!idle_.empty()) idle_.pop_back();
  lock.unlock();

  cpr::Header headers(call.headers.begin(), call.headers.end());
  headers["User-Agent"] = "lakepipe/" LAKEPIPE_VERSION;
  CURL* curl = session->GetCurlHolder()->handle;
  const std::string provider =
      call.signing ? fmt::format("aws:amz:{}:{}", call.signing->region, call.signing->service) : "";
  curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, call.signing ? provider.c_str() : nullptr);
  curl_easy_setopt(curl, CURLOPT_USERNAME, call.signing ? call.signing->key_id.c_str() : nullptr);
  curl_easy_setopt(curl, CURLOPT_PASSWORD, call.signing ? call.signing->secret.c_str() : nullptr);
  if (call.signing) {
    headers["x-amz-content-sha256"] = Digest(call.body);
    if (!call.signing->session_token.empty()) headers["x-amz-security-token"] = call.signing->session_token;
  }
  int requests = 0;
  curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, CountRequest);
  curl_easy_setopt(curl, CURLOPT_PREREQDATA, &requests);
  for (const auto& [name, value] : headers) {
    if ((name + value).find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos)
      return {0, "a header holds a line break"};
  }

  HttpAnswer answer;
  session->SetUrl(call.url);
  session->SetHeader(headers);
  session->SetRedirect(cpr::Redirect(false));
  session->SetConnectTimeout(std::chrono::milliseconds(limits::kHttpConnectTimeout));
  session->SetTimeout(limits::kHttpTimeout);
  session->SetWriteCallback({[&](std::string_view data, intptr_t) {
    return answer.body.append(data).size() <= limits::kHttpAnswerBytes;
  }});
  session->RemoveContent();
  if (call.method == "POST") session->SetBody(call.body);
  const cpr::Response response = call.method == "POST"     ? session->Post()
                                 : call.method == "DELETE" ? session->Delete()
                                                           : session->Get();
  if (response.error) return {0, response.error.message};

  answer.status = static_cast<int>(response.status_code);
  answer.was_sent_twice = requests > 1;
  // libcurl reads it in seconds or as a date.
  if (curl_off_t seconds = 0; response.header.contains("Retry-After") &&
                              curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds) == CURLE_OK)
    answer.retry_after = std::chrono::seconds(std::max<curl_off_t>(seconds, 0));
  lock.lock();
  idle_.push_back(std::move(session));
  return answer;
}

std::string CheckedUrl(std::string_view url, std::string_view option) {
  url = Trim(url);
  while (url.ends_with('/')) url.remove_suffix(1);
  if (url.contains('@'))
    throw Error(kInvalid, "{} holds a user's name or password", option)
        .Hint("Give those in their own options");
  if ((!url.starts_with("http://") && !url.starts_with("https://")) ||
      url.find_first_of(" ?#,") != std::string::npos)
    throw Error(kInvalid, "{} must be one URL that starts with http:// or https://", option);
  return std::string(url);
}

}  // namespace lakepipe

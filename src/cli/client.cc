#include "cli/client.h"

#include <httplib.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/limits.h"
#include "base/text.h"

namespace lakepipe::cli {

constexpr Millis kRetryTime{10'000};

Client::Client(std::string url, const std::string& token, const std::string& ca_file)
    : url_(std::move(url)), session_id_(NewUuid()) {
  while (url_.ends_with('/')) url_.pop_back();
  if (!url_.contains("://")) url_.insert(0, "http://");
  if (url_.starts_with("http://") || url_.starts_with("https://"))
    http_ = std::make_unique<httplib::Client>(url_);
  if (!http_ || !http_->is_valid())
    throw Error(kInvalid, "'{}' is not a server's URL", Excerpt(url_))
        .Hint("Write it as http://127.0.0.1:8640");
  http_->set_connection_timeout(std::chrono::seconds(5));
  http_->set_read_timeout(std::chrono::hours(24));
  http_->set_payload_max_length(8 * limits::kResultBytes);
  http_->set_tcp_nodelay(true);
  if (!token.empty()) http_->set_bearer_token_auth(std::string(Trim(token)));
  if (!ca_file.empty()) http_->set_ca_cert_path(ca_file);
}

Client::~Client() = default;

Json Client::Execute(std::string_view sql) {
  if (!IsUtf8(sql)) throw Error(kSyntax, "the text is not UTF-8").Hint("Save it as UTF-8");
  const std::string request =
      Json{{"sql", sql}, {"session_id", session_id_}, {"operation_id", NewUuid()}}.dump();
  auto response = http_->Post("/api/v1/sql", request, "application/json");
  if (std::ranges::contains(
          std::array{httplib::Error::SSLConnection, httplib::Error::SSLServerVerification,
                     httplib::Error::SSLServerHostnameVerification, httplib::Error::SSLLoadingCerts},
          response.error())) {
    throw Error(kInvalid, "no TLS connection to {}: {}", url_, httplib::to_string(response.error()))
        .Hint("Check that the server has --tls-cert, for this host name, and pass its issuer as --ca-file");
  }
  const bool unsent =
      response.error() == httplib::Error::Connection || response.error() == httplib::Error::ConnectionTimeout;
  // The operation id makes it safe to ask again for an answer that was lost.
  for (const Deadline deadline(kRetryTime); !response && !unsent && !deadline.passed();) {
    std::this_thread::sleep_for(Millis(200));
    response = http_->Post("/api/v1/sql", request, "application/json");
  }
  if (!response) {
    throw Error(kCancelled, "{} {}: {}", unsent ? "cannot reach" : "no answer from", url_,
                httplib::to_string(response.error()))
        .Hint("{}", unsent ? "Start a server with 'lakepipe serve', or pass its --url"
                           : "The statement may or may not have run");
  }
  Json answer = Json::parse(response->body, nullptr, false);
  if (!answer.contains("rows") && !(answer.contains("error") && answer["error"].contains("message"))) {
    throw Error(kInvalid, "{} does not answer like a lakepipe server (status {})", url_, response->status);
  }
  return answer;
}

}  // namespace lakepipe::cli

#include "iceberg/catalog/rest_client.h"

#include <fmt/ranges.h>
#include <httplib.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "iceberg/catalog/google_login.h"
#include "support/support.h"

namespace lakepipe::iceberg {
namespace {

// Answers each request for a table with the next of its statuses, and gives out numbered tokens.
class ScriptedCatalog {
 public:
  explicit ScriptedCatalog(std::vector<int> statuses) : statuses_(std::move(statuses)) {
    server_.Get("/v1/config",
                [](const auto&, httplib::Response& response) { response.body = R"({"defaults": {}})"; });
    server_.Post("/v1/oauth/tokens", [this](const httplib::Request&, httplib::Response& response) {
      const std::scoped_lock lock(mutex_);
      response.body = fmt::format(R"({{"access_token": "t{}"}})", ++tokens_);
    });
    const httplib::Server::Handler answer = [this](const httplib::Request& request,
                                                   httplib::Response& response) {
      const std::scoped_lock lock(mutex_);
      response.status = statuses_.at(seen_.size());
      seen_.push_back(request.get_header_value("Authorization").substr(std::strlen("Bearer ")));
    };
    server_.Get("/v1/table", answer).Post("/v1/table", answer);
    port_ = server_.bind_to_any_port("127.0.0.1");
    thread_ = std::jthread([this] { server_.listen_after_bind(); });
    server_.wait_until_ready();
  }
  ~ScriptedCatalog() { server_.stop(); }

  Properties settings() const {
    return {{"uri", fmt::format("http://127.0.0.1:{}", port_)}, {"credential", "id:secret"}};
  }
  // The token of each request.
  std::string seen() {
    const std::scoped_lock lock(mutex_);
    return Join(seen_, " ");
  }

 private:
  std::mutex mutex_;
  std::vector<int> statuses_;
  Strings seen_;
  int tokens_ = 0;
  int port_ = 0;
  httplib::Server server_;
  std::jthread thread_;
};

TEST(RestClient, RepeatsOnlyWhatIsSafeToRepeat) {
  struct Case {
    const char* method;
    std::vector<int> statuses;
    int outcome;
    const char* tokens;
  };
  const Case cases[] = {
      {"GET", {200}, 200, "t1"},
      {"GET", {404}, 404, "t1"},
      {"GET", {503, 200}, 200, "t1 t1"},
      {"GET", {500, 429, 502, 200}, 502, "t1 t1 t1"},
      // A commit that failed in this way may have landed.
      {"POST", {500, 200}, 500, "t1"},
      {"POST", {503, 200}, 503, "t1"},
      {"POST", {409, 200}, 409, "t1"},
      // These were not carried out.
      {"POST", {429, 200}, 200, "t1 t1"},
      {"POST", {429, 401, 200}, 200, "t1 t1 t2"},
      {"POST", {401, 200}, 200, "t1 t2"},
      {"POST", {419, 200}, 200, "t1 t2"},
      // A new token that is refused too will not get better.
      {"GET", {401, 401, 200}, 401, "t1 t2"},
      {"GET", {403, 200}, 403, "t1"},
  };
  for (const Case& one : cases) {
    SCOPED_TRACE(fmt::format("{} {}", one.method, fmt::join(one.statuses, " ")));
    ScriptedCatalog catalog(one.statuses);
    EXPECT_EQ(RestClient(catalog.settings()).Call(one.method, "table").status, one.outcome);
    EXPECT_EQ(catalog.seen(), one.tokens);
  }
}

TEST(RestClient, KeepsTheServersGoogleTokenForGoogle) {
  for (const char* uri : {"https://catalog.example.com", "http://biglake.googleapis.com",
                          "https://googleapis.com.example.com", "https://example.com/.googleapis.com"})
    EXPECT_THROW(GoogleTokenCall({{"uri", uri}}), Error) << uri;
  // It is only built here, and not sent.
  unsetenv("GOOGLE_APPLICATION_CREDENTIALS");
  EXPECT_EQ(GoogleTokenCall({{"uri", "https://biglake.googleapis.com/iceberg"}}).headers["Metadata-Flavor"],
            "Google");
}

}  // namespace
}  // namespace lakepipe::iceberg

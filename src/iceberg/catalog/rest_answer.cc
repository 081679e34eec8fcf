#include "iceberg/catalog/rest_answer.h"

#include "base/text.h"

namespace lakepipe::iceberg {
namespace {

constexpr int kDeepestAnswer = 1000;

std::string FirstText(const Json& body, std::initializer_list<const char*> pointers) {
  for (const char* text : pointers) {
    const Json::json_pointer pointer(text);
    if (body.contains(pointer) && body[pointer].is_string()) return body[pointer];
  }
  return "";
}

}  // namespace

RestAnswer RestAnswer::From(const HttpAnswer& http) {
  const auto bounded = [](int depth, Json::parse_event_t, const Json&) { return depth < kDeepestAnswer; };
  RestAnswer answer{.status = http.status,
                    .body = Json::parse(http.body, bounded, false),
                    .retry_after = http.retry_after,
                    .was_repeated = http.was_sent_twice};
  if (!answer.body.is_object()) answer.body = Json::object();
  if (answer.ok()) return answer;
  // Iceberg's and Google's, OAuth2's, AWS's and Databricks', and Cloudflare's.
  const std::string reason =
      FirstText(answer.body, {"/error/message", "/error", "/message", "/Message", "/errors/0/message"});
  answer.problem = http.status == 0 ? http.body
                                    : fmt::format("status {}{}{}", http.status, reason.empty() ? "" : ", ",
                                                  Excerpt(reason, 400));
  answer.error_type = FirstText(answer.body, {"/error/type", "/error/status"});
  // AWS says "slow down" with the status of a mistake.
  if (answer.status == 400 && (answer.Mentions("throttlingexception,rate exceeded") ||
                               FirstText(answer.body, {"/__type"}).contains("Throttling")))
    answer.status = 429;
  return answer;
}

bool RestAnswer::Mentions(std::string_view words) const {
  const std::string text = Lower(error_type + " " + problem);
  return std::ranges::any_of(SplitList(words), [&](const std::string& word) { return text.contains(word); });
}

}  // namespace lakepipe::iceberg

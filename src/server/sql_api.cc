#include "server/sql_api.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "formats/json_reader.h"
#include "sql/script.h"

namespace lakepipe::server {
namespace {

using formats::JsonValue;

int StatusOf(ErrorCode code) {
  switch (code) {
    case kNotFound: return 404;
    case kAlreadyExists:
    case kInUse:
    case kFenced:
    case kDataLoss: return 409;
    // It is the statement that names the broker.
    case kKafkaUnavailable: return 424;
    case kStorage:
    case kCancelled: return 503;
    case kCorrupt:
    case kInternal: return 500;
    default: return 400;
  }
}

std::string Dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

// Callers do not identify themselves, so whatever they do is done by the user who runs the server.
const std::string& ServerUser() {
  static const std::string kName = [] {
    const passwd* user = getpwuid(geteuid());
    return user != nullptr ? std::string(user->pw_name) : std::to_string(geteuid());
  }();
  return kName;
}

commands::Request ParseRequest(std::string_view body) {
  constexpr const char* kShape = R"(Send {"sql": "SELECT 1"})";
  formats::JsonReader reader;
  reader.WatchMembers();
  if (!reader.Read(body))
    throw Error(kInvalid, "the request is not JSON: {}", reader.problem()).Hint("{}", kShape);
  const Strings known = {"sql", "session_id", "operation_id"};
  std::map<std::string, std::string> fields;
  for (const auto& [key, value] : reader.members()) {
    if (reader.value(formats::JsonReader::kRoot).kind != JsonValue::kObject) break;
    if (!std::ranges::contains(known, key))
      throw Error(kInvalid, "the request has the unknown field '{}'", Excerpt(key))
          .Hint("{}", Suggest(key, known, kShape));
    if (value.absent()) continue;
    if (value.kind != JsonValue::kString)
      throw Error(kInvalid, "the request's field '{}' must be a string", key);
    fields[std::string(key)] = value.text;
  }
  if (!fields.contains("sql")) throw Error(kInvalid, "the request has no field 'sql'").Hint("{}", kShape);
  return {std::move(fields["sql"]), fields["session_id"], ServerUser()};
}

}  // namespace

Reply ErrorReply(const Error& error, std::string_view sql) {
  Json json = {{"code", CodeName(error.code())}, {"message", error.message()}};
  if (!error.hint().empty()) json["hint"] = error.hint();
  if (const auto& span = error.span(); span && span->begin <= sql.size()) {
    const sql::LineAndColumn place = sql::Locate(sql, span->begin);
    json["line"] = place.line;
    json["column"] = place.column;
  }
  return {StatusOf(error.code()), Dump({{"error", json}})};
}

Reply HandleSql(commands::Service& service, std::string_view body) {
  commands::Request request;
  try {
    request = ParseRequest(body);
    const commands::Result result = service.Execute(request);
    Json columns = Json::array();
    for (const query::Column& column : result.columns)
      columns.push_back({{"name", column.name}, {"type", column.type.ToString()}});
    return {200, fmt::format(R"({{"columns":{},"rows":{}{}}})", Dump(columns),
                             result.rows ? Dump(*result.rows) : "[]",
                             result.warnings.empty() ? "" : R"(,"warnings":)" + Dump(result.warnings))};
  } catch (...) {
    const Error error = CurrentError();
    if (StatusOf(error.code()) == 500) LogWarning("a statement failed: " + error.message());
    return ErrorReply(error, request.sql);
  }
}

}  // namespace lakepipe::server

#include "server/http/http.h"

#include <nlohmann/json.hpp>

#include "sql/script.h"

namespace lakepipe::server {
namespace {

int StatusOf(ErrorCode code) {
  switch (code) {
    case kUnauthenticated: return 401;
    case kForbidden: return 403;
    case kNotFound: return 404;
    case kAlreadyExists:
    case kInUse:
    case kFenced:
    case kDataLoss: return 409;
    // It is the statement that names that server.
    case kKafkaUnavailable:
    case kCatalogUnavailable:
    case kRegistryUnavailable: return 424;
    case kStorage:
    case kCancelled: return 503;
    case kCorrupt:
    case kInternal: return 500;
    default: return 400;
  }
}

}  // namespace

std::string Dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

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

}  // namespace lakepipe::server

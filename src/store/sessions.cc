#include "store/sessions.h"

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/json.h"
#include "base/limits.h"
#include "store/settings_json.h"

namespace lakepipe::store {

// These names are the stored format.
void to_json(Json& json, const Session& session) {
  json = {{"settings", session.settings},
          {"cluster", session.virtual_cluster},
          {"tag", session.tag},
          {"spark_options", session.spark_options}};
}

void from_json(const Json& json, Session& session) {
  session = {json.value("settings", session.settings), json.value("cluster", session.virtual_cluster),
             json.value("tag", session.tag), json.value("spark_options", session.spark_options)};
}

Session Sessions::Get(const std::string& user, const std::string& id) {
  const auto rows =
      database_.Query("SELECT body, used_ms FROM sessions WHERE user_name = ? AND id = ?", {user, id});
  if (rows.empty()) return {};
  // Roughly is enough, and spares most statements a write.
  if (Millis(NowMillis() - std::get<int64_t>(rows[0][1])) > std::chrono::minutes(1))
    database_.Execute("UPDATE sessions SET used_ms = ? WHERE user_name = ? AND id = ?",
                      {NowMillis(), user, id});
  return Json::parse(std::get<std::string>(rows[0][0]));
}

void Sessions::Put(const std::string& user, const std::string& id, const Session& session) {
  const std::string body = Json(session).dump(-1, ' ', false, Json::error_handler_t::replace);
  if (body.size() > limits::kSessionSettingsBytes)
    throw Error(kLimitExceeded, "a session's settings have at most {} bytes", limits::kSessionSettingsBytes);
  database_.Execute(
      "INSERT INTO sessions VALUES (?, ?, ?, ?) ON CONFLICT (user_name, id) DO UPDATE SET body = "
      "excluded.body, used_ms = excluded.used_ms",
      {user, id, body, NowMillis()});
  database_.Execute(
      "DELETE FROM sessions WHERE user_name = ? AND used_ms < "
      "(SELECT used_ms FROM sessions WHERE user_name = ? ORDER BY used_ms DESC LIMIT 1 OFFSET ?)",
      {user, user, int64_t{limits::kSessions - 1}});
}

void Sessions::Remove(const std::string& user, const std::string& id) {
  database_.Execute("DELETE FROM sessions WHERE user_name = ? AND id = ?", {user, id});
}

}  // namespace lakepipe::store

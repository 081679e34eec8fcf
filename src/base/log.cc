#include "base/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/log_format.h"

namespace lakepipe {
namespace {

bool writes_json = false;

spdlog::logger& Logger() {
  static const auto logger = [] {
    auto created = spdlog::stderr_logger_mt("lakepipe");
    created->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return created;
  }();
  return *logger;
}

void Log(spdlog::level::level_enum level, std::string_view message) {
  if (!writes_json) return Logger().log(level, message);
  Logger().log(level, nlohmann::json(message).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace

void LogInfo(std::string_view message) { Log(spdlog::level::info, message); }
void LogWarning(std::string_view message) { Log(spdlog::level::warn, message); }
void LogError(std::string_view message) { Log(spdlog::level::err, message); }
void QuietLog() { Logger().set_level(spdlog::level::warn); }

void UseJsonLog() {
  writes_json = true;
  Logger().set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})",
                       spdlog::pattern_time_type::utc);
}

}  // namespace lakepipe

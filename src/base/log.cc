#include "base/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

namespace lakepipe {
namespace {

spdlog::logger& Logger() {
  static const auto logger = [] {
    auto created = spdlog::stderr_logger_mt("lakepipe");
    created->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return created;
  }();
  return *logger;
}

}  // namespace

void LogInfo(std::string_view message) { Logger().log(spdlog::level::info, message); }
void LogWarning(std::string_view message) { Logger().log(spdlog::level::warn, message); }
void QuietLog() { Logger().set_level(spdlog::level::warn); }

}  // namespace lakepipe

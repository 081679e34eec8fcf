#pragma once

#include <string_view>

// The server's log, on standard error. Thread-safe. A message must hold no secret.
namespace lakepipe {

void LogInfo(std::string_view message);
void LogWarning(std::string_view message);
// Leaves only warnings.
void QuietLog();

}  // namespace lakepipe

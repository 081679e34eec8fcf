#pragma once

#include <string_view>

namespace lakepipe {

void LogInfo(std::string_view message);
void LogWarning(std::string_view message);
// Leaves only warnings.
void QuietLog();

}  // namespace lakepipe

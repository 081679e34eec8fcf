#pragma once

#include <string_view>

// For the program's start and end. Everything else needs only log.h.
namespace lakepipe {

// Makes each line a JSON object of time, level and message. Call it before any thread starts.
void UseJsonLog();
// For what ends the program.
void LogError(std::string_view message);

}  // namespace lakepipe

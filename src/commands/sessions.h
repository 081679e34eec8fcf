#pragma once

#include "query/compile.h"
#include "store/sessions.h"

namespace lakepipe::commands {

using store::kDefaultCluster;
using store::Session;

// Applies a SET, or a hint of the same name. False for a key that is not one of `settings`.
bool ApplySetting(query::Settings& settings, const std::string& key, const std::string& value);

}  // namespace lakepipe::commands

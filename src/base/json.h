#pragma once

#include <nlohmann/json_fwd.hpp>

namespace lakepipe {

// Include <nlohmann/json.hpp> to use it.
using Json = nlohmann::json;

}  // namespace lakepipe

#pragma once

#include <nlohmann/json_fwd.hpp>

// The name of the JSON type, without the cost of its header.
namespace lakepipe {

// Include <nlohmann/json.hpp> to use it.
using Json = nlohmann::json;

}  // namespace lakepipe

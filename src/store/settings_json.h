#pragma once

#include <nlohmann/json.hpp>

#include "query/compile.h"

// Sessions and flows both store these. The names are the stored format.
namespace lakepipe::query {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Settings, schema, time_zone, tolerant_casts)

}  // namespace lakepipe::query

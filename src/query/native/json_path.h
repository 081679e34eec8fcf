#pragma once

#include <optional>

#include "formats/json_reader.h"

namespace lakepipe::query {

// The index that stands for [*].
inline constexpr int64_t kEveryElement = -1;

// Reads $.a['b'][0]. Nothing when the text is not a path.
std::optional<formats::JsonPath> ParseJsonPath(std::string_view text);

}  // namespace lakepipe::query

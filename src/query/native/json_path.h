#pragma once

#include <optional>

#include "formats/json/parser/json_reader.h"

// The paths that JSON functions take.
namespace lakepipe::query {

// The index that stands for [*].
inline constexpr int64_t kEveryElement = -1;

// Reads $.a['b'][0]. Nothing when the text is not a path.
std::optional<formats::JsonPath> ParseJsonPath(std::string_view text);

}  // namespace lakepipe::query

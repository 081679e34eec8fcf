#pragma once

#include <algorithm>

#include "base/text.h"

// Finds a column or a field by its name, in any letter case.
namespace lakepipe {

// The index of the first match, or names.size() if there is none.
inline size_t PlaceIn(const Strings& names, std::string_view name) {
  const auto matches = [&](const std::string& other) { return EqualsIgnoreCase(other, name); };
  return std::ranges::find_if(names, matches) - names.begin();
}

}  // namespace lakepipe

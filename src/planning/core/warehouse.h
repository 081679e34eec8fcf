#pragma once

#include <string>
#include <string_view>

// A warehouse is where a catalog puts new tables.
namespace lakepipe::planning {

// The URI of a folder or of a prefix in an object store, as a user wrote it. Throws kInvalid.
std::string CheckedWarehouse(std::string_view text);

}  // namespace lakepipe::planning

#pragma once

#include <fmt/format.h>

#include "base/text.h"
#include "iceberg/catalog/catalog.h"

// Where the built-in catalog puts a table's files. A restore must agree with it.
namespace lakepipe::iceberg {

// Where the built-in catalog keeps a table. The uuid keeps it clear of what a dropped namesake left behind.
inline std::string TableFolder(const std::string& warehouse, const TableName& name, const std::string& uuid) {
  // A name may hold any character, a folder may not.
  const auto plain = [](const std::string& part) {
    std::string folder = part.substr(0, 100);
    std::ranges::replace_if(folder, [](char c) { return !IsLetter(c) && !IsDigit(c); }, '_');
    return folder;
  };
  return fmt::format("{}/{}/{}-{}", warehouse, plain(name.schema), plain(name.name), uuid);
}

}  // namespace lakepipe::iceberg

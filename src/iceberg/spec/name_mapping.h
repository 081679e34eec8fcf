#pragma once

#include "iceberg/spec/metadata.h"

// Files that were written for no table, and then added to one, have names but no field ids.
namespace lakepipe::iceberg {

inline constexpr const char* kNameMappingProperty = "schema.name-mapping.default";

// The root has only children. A list's child is named "element", and a map's "key" and "value".
struct NameMapping {
  int id = -1;
  std::vector<std::string> names;
  std::vector<NameMapping> children;

  // One without an id or children, if no child has that name.
  const NameMapping& Child(std::string_view name) const;
};

// Null if the table has none, or one that cannot be read.
std::shared_ptr<const NameMapping> NameMappingOf(const TableMetadata& table);

// Lets a table's mapping grow with its schema. Otherwise a new column would read as NULL in files added
// later.
TableUpdate WithNewFieldsMapped(const TableMetadata& table, TableUpdate update);

}  // namespace lakepipe::iceberg

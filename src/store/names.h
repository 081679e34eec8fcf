#pragma once

#include "base/text.h"
#include "iceberg/spec/table.h"

// How objects are named, and how those names are shown.
namespace lakepipe::store {

// Catalogs, connections and virtual clusters have no schema.
using ObjectName = iceberg::TableName;

inline constexpr const char* kDefaultVirtualCluster = "default";

// The catalog, which is the workspace unless it has another, the schema and the name.
Strings NameParts(const ObjectName& name);
// workspace.schema.name
std::string FullName(const ObjectName& name);
// The same, as SQL.
std::string QuoteFullName(const ObjectName& name);
// As users see it.
std::string VirtualClusterName(const std::string& name);

}  // namespace lakepipe::store

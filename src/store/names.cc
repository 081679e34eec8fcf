#include "store/names.h"

#include "query/compile.h"

namespace lakepipe::store {

Strings NameParts(const ObjectName& name) {
  return {name.catalog.empty() ? std::string(query::kWorkspace) : name.catalog, name.schema, name.name};
}

std::string FullName(const ObjectName& name) {
  return name.catalog.empty() ? fmt::format("{}.{}", query::kWorkspace, name.ToString()) : name.ToString();
}

std::string QuoteFullName(const ObjectName& name) {
  return fmt::format("{}.{}.{}", name.has_catalog_name() ? sql::QuoteName(name.catalog) : query::kWorkspace,
                     sql::QuoteName(name.schema), sql::QuoteName(name.name));
}

std::string VirtualClusterName(const std::string& name) {
  return name == kDefaultVirtualCluster ? Upper(name) : name;
}

}  // namespace lakepipe::store

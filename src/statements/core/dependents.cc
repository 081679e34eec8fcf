#include "statements/core/dependents.h"

#include "planning/sources/streams.h"

namespace lakepipe::statements {

void RequireUnused(std::string_view kind, const sql::Name& name, const Strings& users) {
  if (users.empty()) return;
  throw Error(kInUse, "{} {} is in use by {}", kind, Join(name.parts, "."), Excerpt(Join(users), 1000))
      .Hint("Drop those first")
      .At(name.span);
}

Strings FlowsWhere(store::Definitions& definitions,
                   const std::function<bool(const store::Flow&)>& is_chosen) {
  Strings labels;
  for (const store::Flow& flow : definitions.List<store::Flow>()) {
    if (is_chosen(flow)) labels.push_back(flow.Label());
  }
  return labels;
}

Strings FlowsReading(store::Definitions& definitions, const store::ObjectName& table) {
  return FlowsWhere(definitions, [&](const store::Flow& flow) {
    return std::ranges::contains(flow.query.tables_read, table);
  });
}

void ReleaseCatalog(const planning::Environment& environment, const std::string& catalog,
                    std::string_view kind, const sql::Name& name) {
  Strings users = FlowsWhere(environment.definitions, [&](const store::Flow& flow) {
    return flow.target.table.name.catalog == catalog ||
           std::ranges::contains(flow.query.tables_read, catalog, &store::ObjectName::catalog);
  });
  for (const auto& sink : environment.definitions.List<store::Connector>()) {
    if (sink.table.has_catalog_name() && sink.table.catalog == catalog)
      users.push_back("sink " + sink.name.ToString());
  }
  RequireUnused(kind, name, users);
  for (auto& stream : environment.definitions.List<store::Stream>()) {
    if (stream.holder.name.catalog == catalog) planning::MovePosition(environment, stream, {});
  }
}

}  // namespace lakepipe::statements

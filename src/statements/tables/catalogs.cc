#include "statements/tables/catalogs.h"

#include "planning/core/options.h"
#include "query/sources/sources.h"
#include "statements/core/dependents.h"
#include "statements/core/differences.h"
#include "statements/core/results.h"

namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::CreateCatalog& statement) {
  Context& context = call.context;
  planning::CheckOptions(statement.options);
  const store::Catalog catalog{
      NewDefinition(call, NameOf<store::Catalog>(call, statement.name), statement.comment),
      planning::CatalogSettings(statement.options)};
  if (catalog.name.name == query::kWorkspace || catalog.name.name.starts_with('@'))
    throw Error(kInvalid, "a catalog cannot have this name").At(statement.name.span);
  if (!catalog.settings.contains("uri"))
    throw Error(kInvalid, "a catalog needs uri = 'https://...'").At(statement.name.span);
  const auto taken = [&] {
    return !statement.or_replace && context.definitions.Find<store::Catalog>(catalog.name);
  };
  // Before the lock, since a wrong address takes seconds to show.
  if (!taken()) context.catalogs.With(catalog.settings).HasNamespace("default");

  const std::scoped_lock lock(context.definitions_mutex);
  if (taken()) {
    Differences()
        .Compare(Require<store::Catalog>(call, statement.name).settings, catalog.settings)
        .Warn(call, store::Catalog::kKind, statement);
    return AlreadyExists(store::Catalog::kKind, statement);
  }
  Save(call, catalog);
  return {};
}

void DropCatalog(Invocation& call, const sql::Drop& drop) {
  const auto catalog = Existing<store::Catalog>(call, drop);
  if (!catalog) return;
  ReleaseCatalog(call.environment, catalog->name.name, store::Catalog::kKind, drop.name);
  Erase(call, *catalog);
}

ResolvedTable ShowCatalogs(Invocation& call, const sql::Show& show) {
  std::vector<Row> rows;
  if (const std::string ours(query::kWorkspace); IsListed(call, show, {"", ours}))
    rows.push_back({ours, "built-in", Cell()});
  for (auto& catalog : call.context.definitions.List<store::Catalog>()) {
    if (IsListed(call, show, catalog.name))
      rows.push_back({catalog.name.name, "rest", catalog.settings["uri"]});
  }
  return query::RowsTable({{"name", Type::kString}, {"type", Type::kString}, {"uri", Type::kString}},
                          std::move(rows));
}

ResolvedTable DescribeCatalog(Invocation& call, const sql::Show& show) {
  const auto catalog = Require<store::Catalog>(call, show.name);
  auto info = BasicInfo(call, catalog);
  info.emplace_back("properties", FormatProperties(catalog.settings));
  return InfoTable(info);
}

}  // namespace lakepipe::statements

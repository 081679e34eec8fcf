#include "planning/core/catalogs.h"

#include "base/secrets/secrets.h"
#include "iceberg/io/object_uri.h"
#include "iceberg/stores/storage.h"
#include "planning/core/options.h"
#include "planning/core/warehouse.h"

namespace lakepipe::planning {
namespace {

constexpr const char* kLocation = "storage_url";

// The rest of such a name is a header's or a table property's.
bool IsFreeForm(std::string_view key) {
  return key.starts_with("header.") || key.starts_with("table-default.");
}

bool IsOfAStore(std::string_view key) {
  return key.starts_with("s3.") || key.starts_with("adls.") || key.starts_with("gcs.");
}

std::string IcebergName(std::string key) {
  if (key.starts_with("catalog.")) key.erase(0, 8);
  if (IsFreeForm(key) || key == kLocation) return key;
  key = ReplaceAll(key, "_", "-");
  if (key == "rest.url" || key == "rest.uri" || key == "url") return "uri";
  return key.starts_with("rest.") && std::ranges::contains(iceberg::RestSettingNames(), key.substr(5))
             ? key.substr(5)
             : key;
}

}  // namespace

Catalogs::Catalogs(BuiltInCatalog built_in, store::Definitions& definitions,
                   std::function<void(const iceberg::Table&)> on_commit)
    : server_(std::move(built_in)),
      definitions_(definitions),
      on_commit_(std::move(on_commit)),
      built_in_(With({})) {}

iceberg::Catalog& Catalogs::With(const iceberg::Properties& written) {
  iceberg::Properties settings = written;
  for (auto& [key, value] : settings) value = RevealSecret(key, value);
  const std::scoped_lock lock(mutex_);
  if (instances_.contains(settings)) return *instances_[settings];
  iceberg::Properties all = settings;
  std::unique_ptr<iceberg::Catalog> catalog;
  if (all.contains(kLocation)) all[kLocation] = CheckedWarehouse(all[kLocation]);
  if (settings.contains("uri")) {
    iceberg::CheckStorageSettings(all);
    catalog = iceberg::NewRestCatalog(all);
  } else {
    all.insert(server_.s3.begin(), server_.s3.end());
    iceberg::CheckStorageSettings(all);
    const std::string warehouse = all.contains(kLocation) ? all[kLocation] : server_.warehouse;
    catalog = iceberg::NewSqlCatalog(std::string(query::kWorkspace), server_.database, warehouse,
                                     iceberg::NewFileIo(all));
  }
  catalog->on_commit = on_commit_;
  return *(instances_[settings] = std::move(catalog));
}

iceberg::Catalog& Catalogs::Of(const store::ObjectName& name) {
  if (name.catalog.empty()) return built_in_;
  if (!name.has_catalog_name()) {
    if (const auto sink = definitions_.FindById<store::Connector>(name.catalog.substr(1)))
      return With(SinkCatalogSettings(*sink));
  } else if (const auto catalog = definitions_.Find<store::Catalog>({"", name.catalog})) {
    return With(catalog->settings);
  }
  throw Error(kNotFound, "'{}' is not in the workspace {}, and there is no catalog {}",
              Excerpt(name.ToString()), query::kWorkspace, Excerpt(name.catalog))
      .Hint(
          "Names are {}.schema.object, and may leave out the first parts. SHOW CATALOGS lists the other "
          "catalogs",
          query::kWorkspace);
}

bool IsCatalogOption(std::string_view key) {
  return key.starts_with("catalog.") || IsOfAStore(key) || key == kLocation;
}

iceberg::Properties CatalogSettings(const sql::Options& options) {
  Strings known = iceberg::RestSettingNames();
  known.insert(known.end(), iceberg::StorageSettingNames().begin(), iceberg::StorageSettingNames().end());
  iceberg::Properties settings;
  bool rest = false;
  for (const sql::Option& option : options) {
    const std::string key = IcebergName(Lower(option.key));
    if (key == "type") {
      ChoiceOption(option, {"rest"});
    } else if (key == kLocation && !iceberg::IsRemote(option.value)) {
      throw Error(kInvalid, "storage_url must start with s3://, gs:// or abfss://").At(option.span);
    } else if (std::ranges::contains(known, key) || iceberg::IsStorageSetting(key) || IsFreeForm(key) ||
               key == kLocation) {
      settings[key] = option.value;
    } else {
      Strings shown = known;
      for (std::string& name : shown)
        name = !option.key.starts_with("catalog.") || IsOfAStore(name) ? name
               : name == "uri"                                         ? "catalog.rest.url"
               : name == "token" || name == "credential"               ? "catalog.rest." + name
                                                                       : "catalog." + name;
      RefuseOption(option, shown);
    }
    rest |= key != kLocation && !iceberg::IsStorageSetting(key);
  }
  if (rest && !settings.contains("uri"))
    throw Error(kInvalid, "a REST catalog needs its URL")
        .Hint("Give it as uri in CREATE CATALOG, or as catalog.rest.url in a sink");
  iceberg::CheckStorageSettings(settings);
  return settings;
}

iceberg::Properties SinkCatalogSettings(const store::Connector& sink) {
  sql::Options options;
  for (const auto& [key, value] : sink.options) {
    if (IsCatalogOption(key)) options.push_back({key, value});
  }
  return CatalogSettings(options);
}

}  // namespace lakepipe::planning

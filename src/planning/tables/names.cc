#include "planning/tables/names.h"

#include "flow/letters/dead_letters.h"
#include "iceberg/catalog/hidden_tables.h"
#include "planning/tables/sinks.h"

namespace lakepipe::planning {
namespace {

ObjectName WithCatalog(const Strings& parts, size_t name_parts) {
  const auto schema_end = parts.end() - static_cast<std::ptrdiff_t>(name_parts);
  const bool has_catalog = schema_end - parts.begin() > 1;
  return {Join({parts.begin() + (has_catalog ? 1 : 0), schema_end}, "."), name_parts > 0 ? parts.back() : "",
          has_catalog && parts[0] != query::kWorkspace ? parts[0] : ""};
}

// SQL folds names to lower case, and other catalogs need not.
std::optional<iceberg::Table> FindIgnoringCase(iceberg::Catalog& catalog, ObjectName name) {
  const auto respell = [](std::string& part, const Strings& known) {
    const auto found =
        std::ranges::find_if(known, [&](const std::string& one) { return Lower(one) == part; });
    if (found != known.end() && !std::ranges::contains(known, part)) part = *found;
  };
  respell(name.schema, catalog.ListNamespaces());
  respell(name.name, catalog.ListTables(name.schema));
  return catalog.FindTable(name);
}

}  // namespace

ObjectName Qualify(const query::Settings& settings, const sql::Name& name) {
  ObjectName qualified = WithCatalog(name.parts, 1);
  if (name.parts.size() == 1) qualified.schema = settings.schema;
  return qualified;
}

ObjectName SchemaName(const sql::Name& name) { return WithCatalog(name.parts, 0); }

void ThrowNotFound(std::string_view kind, const ObjectName& name, const Strings& known, Span span) {
  const std::string shown = name.schema.empty() ? name.name : name.ToString();
  std::string hint = Suggest(shown, known);
  if (kind == store::VirtualCluster::kKind)
    hint = Trim(fmt::format("{} Create it with: CREATE VCLUSTER {}", hint, sql::QuoteName(shown)));
  throw Error(kNotFound, "{} {} does not exist", kind, shown).Hint("{}", hint).At(span);
}

void RefuseReadOnly(const ObjectName& name, Span span) {
  if (!name.catalog.empty() ||
      (name.schema != flow::DeadLetters::kTable.schema && name.schema != kInformationSchema))
    return;
  throw Error(kInvalid, "the schema {} is read-only", name.schema).At(span);
}

iceberg::Table RequireTable(const Environment& environment, const ObjectName& name, Span span) {
  if (const auto sink = environment.FindConnector(name)) {
    if (sink->is_source)
      throw Error(kInvalid, "{} is a Kafka source, which can only be read", name.ToString()).At(span);
    if (auto table = FindSinkTable(environment, *sink)) return *std::move(table);
    throw Error(kNotFound, "the table {} of sink {} does not exist", sink->table.ToString(), name.ToString())
        .Hint("The first pipeline into the sink creates it")
        .At(span);
  }
  iceberg::Catalog& catalog = Located(span, [&]() -> auto& { return environment.catalogs.Of(name); });
  if (auto table = catalog.FindTable(name)) return *std::move(table);
  if (auto table = FindIgnoringCase(catalog, name)) return *std::move(table);
  if (const auto kind = KindOfRelation(environment, name); !kind.empty()) {
    throw Error(kInvalid, "{} is not an ordinary table, but a {}{}", name.ToString(),
                kind == store::View::kKind ? "" : "Kafka ", kind)
        .At(span);
  }
  Strings known;
  for (const std::string& other : catalog.ListTables(name.schema))
    known.push_back(ObjectName{name.schema, other, name.catalog}.ToString());
  ThrowNotFound("table", name, known, span);
}

iceberg::Table RequireWritableTable(const Environment& environment, const query::Settings& settings,
                                    const sql::Name& name) {
  const ObjectName qualified = Qualify(settings, name);
  RefuseReadOnly(qualified, name.span);
  return RequireTable(environment, qualified, name.span);
}

std::optional<iceberg::Table> FindLinked(const Environment& environment, const store::TableLink& link) {
  for (const ObjectName& name : {link.name, link.next_name}) {
    auto table = name.name.empty() ? std::nullopt : environment.catalogs.Of(name).FindTable(name);
    if (table && table->metadata->uuid() == link.uuid) return table;
  }
  return std::nullopt;
}

iceberg::Table TargetTableOf(const Environment& environment, const store::Flow& flow) {
  const store::TableLink& link = flow.target.table;
  if (auto table = FindLinked(environment, link)) return *std::move(table);
  iceberg::RequireNotHidden(environment.catalogs.Of(link.name), link.name);
  throw Error(kNotFound, "table {} was dropped", link.name.ToString())
      .Hint("Drop the {}, and create it again", flow.kind());
}

std::string_view KindOfRelation(const Environment& environment, const ObjectName& name) {
  if (environment.FindConnector(name)) return store::Connector::kKind;
  if (environment.definitions.Find<store::Stream>(name)) return store::Stream::kKind;
  if (environment.FindView(name)) return store::View::kKind;
  if (environment.definitions.Find<store::ExternalTable>(name)) return store::ExternalTable::kKind;
  return std::ranges::contains(environment.catalogs.Of(name).ListTables(name.schema), name.name) ? "table"
                                                                                                 : "";
}

}  // namespace lakepipe::planning

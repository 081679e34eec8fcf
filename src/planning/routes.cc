#include "planning/routes.h"

#include <ranges>

#include "base/names.h"
#include "planning/column_mapping.h"
#include "planning/evolution.h"
#include "planning/flow_spec.h"
#include "planning/sources/flow_source.h"
#include "query/table_columns.h"
#include "sql/table_names.h"

namespace lakepipe::planning {
namespace {

// For one output, or one field of it.
void AddRoutes(Routes& routes, const Route& route, const Type& from, const Type& to, bool asks_by_name) {
  if (from.kind != to.kind) return;
  if (from.kind != Type::kStruct) {
    if (from.is_nested()) AddRoutes(routes, route, from.children.back(), to.children.back(), asks_by_name);
    return;
  }
  const bool by_name = asks_by_name || query::FieldsGoByName(from.names, to.names, false);
  for (size_t i = 0; i < from.names.size(); ++i) {
    const size_t place = by_name ? PlaceIn(to.names, from.names[i]) : i;
    if (place >= to.names.size()) continue;
    Route inner = route;
    inner.output.push_back(Lower(from.names[i]));
    inner.column.push_back(Lower(to.names[place]));
    routes.push_back(inner);
    AddRoutes(routes, inner, from.children[i], to.children[place], asks_by_name);
  }
}

std::string Shown(const Strings& path) { return Excerpt(Join(path, ".")); }

void RequireSameFieldOrder(const std::string& path, const Type& before, const Type& after) {
  if (before.kind != after.kind) return;
  for (size_t i = 0; i < std::min(before.children.size(), after.children.size()); ++i) {
    const bool is_field = before.kind == Type::kStruct;
    if (is_field && !EqualsIgnoreCase(before.names[i], after.names[i])) {
      throw Error(kInvalid, "in {}, the field {} would take the place of {}", path,
                  sql::QuoteName(after.names[i]), sql::QuoteName(before.names[i]))
          .Hint("Keep the struct's fields in their order");
    }
    RequireSameFieldOrder(is_field ? path + "." + sql::QuoteName(before.names[i]) : path, before.children[i],
                          after.children[i]);
  }
}

}  // namespace

Routes RoutesOf(const Environment& environment, const store::Flow& flow, const iceberg::Table& table) try {
  // A MERGE names every column that it fills.
  if (flow.target.merges) return {};
  const bool evolves = Evolves(environment, flow);
  const auto fixed = [&] {
    const query::Plan plan = query::CompileTracingRecords(
        *QueryOf(environment, flow), ResolverOf(environment, flow), flow.query.settings, nullptr);
    return EvolvedColumns{FilledColumns(table, flow.target), plan.columns};
  };
  const EvolvedColumns now = evolves ? ColumnsAsEvolved(environment, flow, table) : fixed();
  auto columns = query::ColumnsOf(*table.metadata);
  for (const auto& [name, former] : evolves ? FormerTypes() : FormerTypesOf(table, flow.target))
    std::ranges::find(columns, name, &sql::ColumnDefinition::name)->type = former.type;
  Routes routes;
  for (size_t i = 0; i < now.outputs.size(); ++i) {
    const Route route{{Lower(now.outputs[i].name)}, {i < now.filled.size() ? now.filled[i] : ""}};
    routes.push_back(route);
    const auto column = std::ranges::find(columns, route.column[0], &sql::ColumnDefinition::name);
    if (column != columns.end())
      AddRoutes(routes, route, now.outputs[i].type, column->type, evolves || flow.target.by_name);
  }
  return routes;
} catch (const Error& error) {
  if (!error.is_refusal()) throw;
  return {};
}

Strings OutputsIn(const Routes& routes) {
  Strings outputs;
  for (const Route& route : routes) {
    if (!route.is_field()) outputs.push_back(route.output[0]);
  }
  return outputs;
}

void RequireNoneMoved(const Routes& before, const Routes& after) {
  const std::set<Route> known(before.begin(), before.end());
  const std::set<Route> kept(after.begin(), after.end());
  for (const Route& old : before) {
    if (kept.contains(old)) continue;
    const auto moved = std::ranges::find_if(
        after, [&](const Route& one) { return one.output == old.output && !known.contains(one); });
    if (moved != after.end())
      throw Error(kInvalid, "{} would go into {}, and no longer into {}", Shown(old.output),
                  Shown(moved->column), Shown(old.column));
  }
}

void RequireNewOnesByName(const Routes& before, const Routes& after) {
  const std::set<Route> known(before.begin(), before.end());
  for (const Route& route : after) {
    if (!route.is_by_name() && !known.contains(route))
      throw Error(kInvalid, "by position, {} would go into {}", Shown(route.output), Shown(route.column));
  }
}

void RequireNoneEmptied(const Routes& before, const Routes& after) {
  std::set<Strings> filled;
  for (const Route& route : after) filled.insert(route.column);
  for (const Route& old : before) {
    if (!filled.contains(old.column))
      throw Error(kInvalid, "nothing would fill {} any more", Shown(old.column));
  }
}

void RequireSamePlaces(const Environment& environment, const store::Flow& flow,
                       const store::Connector& source, const store::Connector& replacement) {
  for (const sql::ColumnDefinition& column : source.columns) {
    const auto now = std::ranges::find(replacement.columns, column.name, &sql::ColumnDefinition::name);
    if (now != replacement.columns.end())
      RequireSameFieldOrder(sql::QuoteName(column.name), column.type, now->type);
  }
  const sql::ColumnUse use = sql::ColumnUseIn(*QueryOf(environment, flow));
  if (!use.has_star || !use.goes_by_position) return;
  for (const auto& [before, after] : std::views::zip(source.columns, replacement.columns)) {
    if (before.name == after.name) continue;
    throw Error(kInvalid, "the column {} would take the place of {}", sql::QuoteName(after.name),
                sql::QuoteName(before.name))
        .Hint("Keep the columns in their order, or name them in the query in place of *");
  }
}

}  // namespace lakepipe::planning

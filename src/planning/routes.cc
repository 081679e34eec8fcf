#include "planning/routes.h"

#include <ranges>

#include "planning/column_mapping.h"
#include "planning/evolution.h"
#include "planning/flow_spec.h"
#include "planning/sources/flow_source.h"
#include "sql/table_names.h"

namespace lakepipe::planning {
namespace {

Strings OutputsOf(const Environment& environment, const store::Flow& flow) try {
  if (Evolves(environment, flow)) return flow.target.output_names;
  const query::Plan plan = query::CompileTracingRecords(*QueryOf(flow), ResolverOf(environment, flow),
                                                        flow.query.settings, nullptr);
  Strings names;
  for (const query::Column& column : plan.columns) names.push_back(Lower(column.name));
  return names;
} catch (const Error& error) {
  if (!error.is_refusal()) throw;
  return {};
}

void RequireSameFieldOrder(const std::string& path, const Type& before, const Type& after) {
  if (before.kind != after.kind) return;
  for (size_t i = 0; i < std::min(before.children.size(), after.children.size()); ++i) {
    const bool is_field = before.kind == Type::kStruct;
    if (is_field && !EqualsIgnoreCase(before.names[i], after.names[i])) {
      throw Error(kInvalid, "in {}, the field {} would take the place of {}", path,
                  sql::QuoteName(after.names[i]), sql::QuoteName(before.names[i]))
          .Hint("Keep the struct's fields in their order, and add new ones at its end");
    }
    RequireSameFieldOrder(is_field ? path + "." + sql::QuoteName(before.names[i]) : path, before.children[i],
                          after.children[i]);
  }
}

}  // namespace

Routes RoutesOf(const Environment& environment, const store::Flow& flow, const iceberg::Table& table) {
  return {OutputsOf(environment, flow), FilledColumns(table, flow.target)};
}

void RequireSameRoutes(const Routes& before, const Routes& after) {
  for (const auto& [output, column] : std::views::zip(after.outputs, after.columns)) {
    if (output == column) continue;
    bool is_known = false;
    std::optional<std::string> conflict;
    for (const auto& [old_output, old_column] : std::views::zip(before.outputs, before.columns)) {
      is_known |= old_output == output && old_column == column;
      if (old_column == column) conflict = fmt::format("which {} has filled", Excerpt(old_output));
      if (old_output == output) conflict = fmt::format("and no longer into {}", sql::QuoteName(old_column));
    }
    if (conflict && !is_known)
      throw Error(kInvalid, "{} would go into the column {}, {}", Excerpt(output), sql::QuoteName(column),
                  *conflict);
  }
}

void RequireSamePlaces(const store::Flow& flow, const store::Connector& source,
                       const store::Connector& replacement) {
  for (const sql::ColumnDefinition& column : source.columns) {
    const auto now = std::ranges::find(replacement.columns, column.name, &sql::ColumnDefinition::name);
    if (now != replacement.columns.end())
      RequireSameFieldOrder(sql::QuoteName(column.name), column.type, now->type);
  }
  if (!sql::MatchesStarByPosition(*QueryOf(flow))) return;
  for (const auto& [before, after] : std::views::zip(source.columns, replacement.columns)) {
    if (before.name == after.name) continue;
    throw Error(kInvalid, "the column {} would take the place of {}", sql::QuoteName(after.name),
                sql::QuoteName(before.name))
        .Hint("Keep the columns in their order, or name them in the query in place of *");
  }
}

}  // namespace lakepipe::planning

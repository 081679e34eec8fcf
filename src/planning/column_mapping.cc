#include "planning/column_mapping.h"

#include "query/table_columns.h"

namespace lakepipe::planning {

query::Target TargetFor(const sql::Insert& insert, const std::string& name,
                        std::vector<sql::ColumnDefinition> columns) {
  using query::Target;
  return {name,
          std::move(columns),
          insert.columns,
          insert.table.span,
          insert.by_name,
          insert.by_name           ? Target::kByName
          : insert.columns.empty() ? Target::kByPosition
                                   : Target::kListed};
}

query::Target TargetFor(const sql::Insert& insert, const iceberg::Table& table,
                        const std::optional<store::Connector>& sink) {
  query::Target target = TargetFor(insert, table.name.ToString(), query::ColumnsOf(*table.metadata));
  if (!sink) return target;
  target.name = sink->name.ToString();
  if (target.matching != query::Target::kByPosition) return target;
  for (const sql::ColumnDefinition& column : sink->columns) {
    if (!column.generated) target.listed_columns.push_back(column.name);
  }
  return target;
}

query::Target TargetOf(const iceberg::Table& table, Strings columns) {
  return {table.name.ToString(), query::ColumnsOf(*table.metadata), std::move(columns)};
}

std::vector<sql::ColumnDefinition> ColumnsFor(const query::Plan& plan, Span span, const Strings& names) {
  if (names.empty()) Located(span, [&] { query::RequireNames(plan); });
  if (!names.empty() && names.size() != plan.columns.size())
    throw Error(kInvalid, "the query gives {} column(s), but {} are listed", plan.columns.size(),
                names.size())
        .At(span);
  std::vector<sql::ColumnDefinition> columns;
  for (const query::Column& column : plan.columns) {
    columns.push_back({.name = names.empty() ? Lower(column.name) : names[columns.size()],
                       .type = column.type,
                       .span = span});
  }
  return columns;
}

Strings CurrentNames(const iceberg::Table& table, const Strings& names, const std::vector<int>& ids) {
  Strings current = names;
  const auto& fields = table.metadata->schema().fields;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (const auto field = std::ranges::find(fields, ids[i], &iceberg::Field::id); field != fields.end())
      current[i] = Lower(field->name);
  }
  return current;
}

Strings FilledColumns(const iceberg::Table& table, const store::FlowTarget& target) {
  return CurrentNames(table, target.columns, target.column_ids);
}

std::vector<int> IdsOf(const iceberg::Table& table, const Strings& names) {
  std::vector<int> ids;
  const auto& fields = table.metadata->schema().fields;
  for (const std::string& name : names) {
    const auto field =
        std::ranges::find_if(fields, [&](const iceberg::Field& one) { return Lower(one.name) == name; });
    ids.push_back(field == fields.end() ? 0 : field->id);
  }
  return ids;
}

Strings PositionalColumns(const query::Target& target) {
  Strings names = target.listed_columns;
  for (const sql::ColumnDefinition& column : target.columns) {
    if (target.listed_columns.empty() && !column.generated) names.push_back(column.name);
  }
  return names;
}

void RequireStillFilled(const sql::Insert& replacement, const iceberg::Table& table, const Strings& before,
                        const Strings& after) {
  if (!replacement.columns.empty()) return;
  Strings dropped;
  for (const sql::ColumnDefinition& column : query::ColumnsOf(*table.metadata)) {
    if (std::ranges::contains(before, column.name) && !std::ranges::contains(after, column.name))
      dropped.push_back(sql::QuoteName(column.name));
  }
  if (dropped.empty()) return;
  throw Error(kInvalid, "the replacement would stop filling the column(s) {} of {}",
              Excerpt(Join(dropped), 400), table.name.ToString())
      .Hint("Select them too. If that is meant, list the columns to fill: INSERT INTO {} (...)",
            Join(replacement.table.parts, "."))
      .At(replacement.query->span);
}

}  // namespace lakepipe::planning

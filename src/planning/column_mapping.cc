#include "planning/column_mapping.h"

#include "keys/index/table_key.h"
#include "query/table_columns.h"
#include "sql/substitution.h"

namespace lakepipe::planning {

namespace {

// By a field's present id: its rank among all in the order of their first appearance, and its name then.
using FirstSights = std::map<int, std::pair<size_t, std::string>>;

void NoteFirstSights(const iceberg::TableMetadata& table, const std::vector<iceberg::Field>& fields,
                     FirstSights& sights) {
  for (const iceberg::Field& field : fields) {
    if (const iceberg::Field* now = query::FindFieldOrSuccessor(table, field.id))
      sights.try_emplace(now->id, sights.size(), field.name);
    NoteFirstSights(table, field.children, sights);
  }
}

query::Target::Former AsFirstSeen(const iceberg::Field& field, const sql::Type& type,
                                  const FirstSights& sights) {
  const bool is_struct = type.kind == sql::Type::kStruct;
  std::map<std::pair<size_t, size_t>, std::string> places;
  for (size_t i = 0; i < field.children.size(); ++i) {
    const auto seen = sights.find(field.children[i].id);
    const bool is_known = is_struct && seen != sights.end();
    places[{is_known ? seen->second.first : SIZE_MAX, i}] =
        is_known ? seen->second.second : field.children[i].name;
  }
  query::Target::Former former{type, type};
  for (size_t place = 0; const auto& [key, name] : places) {
    const query::Target::Former child =
        AsFirstSeen(field.children[key.second], type.children[key.second], sights);
    former.type.children[place] = child.type;
    former.with_new_names.children[place] = child.with_new_names;
    if (is_struct) former.type.names[place] = name;
    if (is_struct) former.with_new_names.names[place] = type.names[key.second];
    ++place;
  }
  return former;
}

query::Target WithKeyRules(query::Target target, const iceberg::Table& table) {
  const auto key = keys::KeyOf(*table.metadata);
  if (key && key->sequence) target.sequence_column = Lower(key->sequence->name);
  target.keeps_first = key && key->keeps_first;
  return target;
}

}  // namespace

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
  query::Target target =
      WithKeyRules(TargetFor(insert, table.name.ToString(), query::ColumnsOf(*table.metadata)), table);
  if (!sink) return target;
  target.name = sink->name.ToString();
  if (target.matching != query::Target::kByPosition) return target;
  for (const sql::ColumnDefinition& column : sink->columns) {
    if (!column.generated) target.listed_columns.push_back(column.name);
  }
  return target;
}

query::Target TargetOf(const iceberg::Table& table, Strings columns) {
  return WithKeyRules({table.name.ToString(), query::ColumnsOf(*table.metadata), std::move(columns)}, table);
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
    columns.back().is_key = columns.back().not_null = plan.key_outputs.contains(columns.size() - 1);
  }
  return columns;
}

Strings CurrentNames(const iceberg::Table& table, const Strings& names, const std::vector<int>& ids) {
  Strings current = names;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (const iceberg::Field* field = query::FindFieldOrSuccessor(*table.metadata, ids[i]))
      current[i] = Lower(field->name);
  }
  return current;
}

Strings FilledColumns(const iceberg::Table& table, const store::FlowTarget& target) {
  return CurrentNames(table, target.columns, target.column_ids);
}

FormerTypes FormerTypesOf(const iceberg::Table& table, const store::FlowTarget& target) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  if (target.schema_id < 0 || target.schema_id == metadata.schema().id) return {};
  FirstSights sights;
  for (int id = target.schema_id; const auto schema = metadata.FindSchema(id); ++id)
    NoteFirstSights(metadata, schema->fields, sights);
  FormerTypes types;
  const auto columns = query::ColumnsOf(metadata);
  for (size_t i = 0; i < columns.size(); ++i) {
    const query::Target::Former former = AsFirstSeen(metadata.schema().fields[i], columns[i].type, sights);
    if (former.type != columns[i].type || former.with_new_names != columns[i].type)
      types[columns[i].name] = former;
  }
  return types;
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

query::Target TargetOfChange(const iceberg::Table& table, const sql::ChangeRows& change) {
  query::Target target = TargetOf(table, {});
  target.span = change.target.span;
  target.fields_by_name = true;
  target.matching = query::Target::kListed;
  std::set<std::string> assigned;
  for (const sql::ChangeClause& clause : change.clauses) {
    if (clause.takes_all || clause.action == sql::ChangeClause::kInsert) return target;
    for (const sql::Assignment& assignment : clause.assignments)
      assigned.insert(assignment.column.parts.begin(), assignment.column.parts.end());
  }
  // One whose inputs stay keeps its value, which another time zone or clock would not give again.
  for (sql::ColumnDefinition& column : target.columns) {
    if (!column.generated || assigned.contains(column.name)) continue;
    const auto inputs = sql::ColumnsNamedIn(sql::ParseExpression(column.generated->text));
    if (std::ranges::none_of(inputs,
                             [&](const sql::Name& input) { return assigned.contains(input.parts[0]); }))
      column.generated.reset();
  }
  return target;
}

}  // namespace lakepipe::planning

#include "planning/tables/column_editor.h"

#include <algorithm>
#include <ranges>

#include "base/limits.h"
#include "base/names.h"
#include "iceberg/spec/defaults.h"
#include "keys/index/table_key.h"
#include "planning/tables/column_defaults.h"
#include "query/table_columns.h"
#include "query/types.h"
#include "sql/substitution.h"

namespace lakepipe::planning {
namespace {

using iceberg::Field;
using iceberg::TypeId;

size_t PlaceOfField(const std::vector<Field>& fields, std::string_view name) {
  return PlaceIn(fields | std::views::transform(&Field::name) | std::ranges::to<Strings>(), name);
}

void RequireFreeName(const std::vector<Field>& siblings, const std::string& name, Span span) {
  if (PlaceOfField(siblings, name) < siblings.size())
    throw Error(kAlreadyExists, "the table already has a column {}", sql::QuoteName(name)).At(span);
}

// Whether every value of the one is a value of the other, as it is stored.
bool HoldsAll(const Type& from, const Type& to) {
  if (from == to) return true;
  if (from.is_integer() && to.is_integer()) return from.integer_bits() <= to.integer_bits();
  if (from.is_textual() && to.kind == Type::kString)
    return !to.padded && (to.precision == 0 || (from.precision > 0 && from.precision <= to.precision));
  if (from.kind != to.kind || !from.is_nested()) return to.kind == Type::kDouble || to.kind == Type::kDecimal;
  if (from.kind != Type::kStruct) return std::ranges::equal(from.children, to.children, HoldsAll);
  return std::ranges::all_of(std::views::iota(size_t{0}, from.names.size()), [&](size_t i) {
    const size_t place = PlaceIn(to.names, from.names[i]);
    return place < to.names.size() && HoldsAll(from.children[i], to.children[place]);
  });
}

void RequireConvertible(const Type& from, const Type& to) {
  if (from.kind != to.kind) {
    if (query::CanCoerce(from, to)) return;
    throw Error(kInvalid, "there is no one way to make {} of {}", Upper(to.ToString()),
                Upper(from.ToString()))
        .Hint("Say how, as in TYPE TIMESTAMP USING timestamp_millis(c)");
  }
  for (size_t i = 0; i < from.children.size(); ++i) {
    const size_t place = from.kind == Type::kStruct ? PlaceIn(to.names, from.names[i]) : i;
    if (place >= to.children.size())
      throw Error(kInvalid, "the new type lacks the field {}", sql::QuoteName(from.names[i]))
          .Hint("Use DROP COLUMN or RENAME COLUMN on that field, or convert the value with USING");
    RequireConvertible(from.children[i], to.children[place]);
  }
}

template <typename T>
void MoveElement(std::vector<T>& list, size_t from, size_t to) {
  T moved = std::move(list[from]);
  list.erase(list.begin() + static_cast<std::ptrdiff_t>(from));
  list.insert(list.begin() + static_cast<std::ptrdiff_t>(to), std::move(moved));
}

}  // namespace

void FollowPaths(iceberg::Properties& properties, const iceberg::Schema& before,
                 const iceberg::Schema& after) {
  iceberg::Properties moved;
  for (const char* prefix :
       {"write.metadata.metrics.column.", "write.parquet.bloom-filter-enabled.column."}) {
    for (const int id : iceberg::FieldIds(before.fields)) {
      const auto old = properties.find(prefix + Join(iceberg::PathOfField(before.fields, id), "."));
      if (old == properties.end()) continue;
      if (const Strings path = iceberg::PathOfField(after.fields, id); !path.empty())
        moved[prefix + Join(path, ".")] = old->second;
      properties.erase(old);
    }
  }
  properties.merge(moved);
  const auto sequence = properties.find(keys::kSequenceProperty);
  if (sequence == properties.end()) return;
  const size_t place = PlaceOfField(before.fields, std::string(Trim(sequence->second)));
  if (const Field* field =
          place < before.fields.size() ? iceberg::FindField(after.fields, before.fields[place].id) : nullptr)
    sequence->second = field->name;
}

void KeepFieldIds(std::vector<Field>& fields, const std::vector<Field>& earlier) {
  for (Field& field : fields) {
    const size_t place = PlaceOfField(earlier, field.name);
    if (place == earlier.size() || !iceberg::CanPromote(earlier[place], field)) continue;
    field.id = earlier[place].id;
    if (iceberg::HasDefault(earlier[place], iceberg::kInitialDefault))
      field.attributes[iceberg::kInitialDefault] = earlier[place].attributes.at(iceberg::kInitialDefault);
    KeepFieldIds(field.children, earlier[place].children);
  }
}

void VisitRenumbered(const std::vector<Field>& fields, const std::vector<Field>& earlier,
                     const std::function<void(const Field&, const Field&)>& visit) {
  for (const Field& field : fields) {
    const size_t place = PlaceOfField(earlier, field.name);
    if (place == earlier.size()) continue;
    if (earlier[place].id != field.id) visit(earlier[place], field);
    VisitRenumbered(field.children, earlier[place].children, visit);
  }
}

ColumnEditor::ColumnEditor(const Environment& environment, const query::Settings& settings,
                           const iceberg::TableMetadata& table)
    : environment_(environment),
      settings_(settings),
      table_(table),
      definition_(table.definition()),
      root_{.type = TypeId::kStruct, .children = table.schema().fields},
      root_type_(Type::kStruct) {
  for (size_t i = 0; const sql::ColumnDefinition& column : query::ColumnsOf(table)) {
    root_type_.names.push_back(column.name);
    root_type_.children.push_back(column.type);
    expressions_[root_.children[i++].id] = column;
  }
}

ColumnEditor::Node ColumnEditor::FindNode(const sql::Name& path) {
  return path.parts.empty() ? Root() : FindPlace(path).node();
}

ColumnEditor::Place ColumnEditor::FindPlace(const sql::Name& path) {
  Place place{Root()};
  for (size_t depth = 0; depth < path.parts.size(); ++depth) {
    const std::string& name = path.parts[depth];
    if (depth > 0) place.parent = place.node();
    // The step to a list's element, or to a map's value, may be left out.
    const auto& children = place.parent.field->children;
    if (place.parent.field->type != TypeId::kStruct && !children.empty() &&
        PlaceOfField(children, name) == children.size())
      place.parent = place.parent.Child(children.size() - 1);
    const std::vector<Field>& siblings = place.parent.field->children;
    place.index = PlaceOfField(siblings, name);
    if (place.index < siblings.size()) continue;
    const auto names = siblings | std::views::transform(&Field::name) | std::ranges::to<Strings>();
    throw Error(kNotFound, "the table has no column {}", Excerpt(Join(path.parts, ".")))
        .Hint("{}", Suggest(name, names, names.empty() ? "" : "There are " + Excerpt(Join(names), 400)))
        .At(path.span);
  }
  return place;
}

// Of the table or of a struct.
ColumnEditor::Place ColumnEditor::FindMember(const sql::Name& path) {
  const Place place = FindPlace(path);
  if (place.parent.field->type == TypeId::kStruct) return place;
  throw Error(kInvalid, "only the type of a list's element, or of a map's key or value, can be changed")
      .At(path.span);
}

void ColumnEditor::Move(const Place& place, const sql::ColumnPlace& to) {
  if (!to.is_first && !to.after) return;
  std::vector<Field>& siblings = place.parent.field->children;
  size_t index = 0;
  if (to.after) {
    const size_t sibling = PlaceOfField(siblings, to.after->parts[0]);
    if (sibling == siblings.size() || sibling == place.index)
      throw Error(kNotFound, "there is no other column {} beside it", sql::QuoteName(to.after->parts[0]))
          .At(to.after->span);
    index = sibling < place.index ? sibling + 1 : sibling;
  }
  MoveElement(siblings, place.index, index);
  MoveElement(place.parent.type->children, place.index, index);
  MoveElement(place.parent.type->names, place.index, index);
}

void ColumnEditor::Apply(const sql::AddColumns& add) {
  for (const auto& [parent_path, column, to] : add.entries) {
    Node parent = FindNode(parent_path);
    if (parent.field->type == TypeId::kList || parent.field->type == TypeId::kMap)
      parent = parent.Child(parent.field->children.size() - 1);
    if (parent.field->type != TypeId::kStruct)
      throw Error(kInvalid, "{} is no struct", Excerpt(Join(parent_path.parts, "."))).At(parent_path.span);
    std::vector<Field>& siblings = parent.field->children;
    if (add.if_not_exists && PlaceOfField(siblings, column.name) < siblings.size()) continue;
    RequireFreeName(siblings, column.name, column.span);
    if (siblings.size() >= limits::kColumns)
      throw Error(kLimitExceeded, "a table has at most {} columns", limits::kColumns);
    if (column.is_key)
      throw Error(kInvalid, "a new column cannot be the key")
          .Hint("Add it, fill it, and run ADD PRIMARY KEY")
          .At(column.span);
    const bool is_top = parent.field == &root_;
    CheckColumnClauses(column);
    if (!is_top && (column.default_value || column.generated))
      throw Error(kUnsupported,
                  "only a column can have a default or be generated, and not a field within one")
          .At(column.span);

    std::vector<Field> added = {query::FieldFor(column)};
    if (!is_top) added[0].name = column.written_name;
    if (definition_.format_version >= 3) DeclareDefault(environment_, settings_, added[0], column, true);
    if (column.not_null && !iceberg::HasDefault(added[0], iceberg::kInitialDefault)) {
      throw Error(kInvalid, "a new column cannot be NOT NULL, since the existing rows have no value")
          .Hint(
              "Add it, UPDATE the rows, and then ALTER COLUMN ... SET NOT NULL. In format version 3 a "
              "constant DEFAULT does too")
          .At(column.span);
    }
    definition_.last_column_id = iceberg::AssignFieldIds(added, definition_.last_column_id);
    changes_values_ |= !is_top || column.generated ||
                       (column.default_value && !iceberg::HasDefault(added[0], iceberg::kInitialDefault));
    expressions_[added[0].id] = column;
    siblings.push_back(added[0]);
    parent.type->names.push_back(added[0].name);
    parent.type->children.push_back(column.type);
    Move({parent, siblings.size() - 1}, to);
  }
}

void ColumnEditor::RequireUnused(const Field& field) const {
  const std::set<int> ids = iceberg::FieldIds({field});
  const auto refuse = [&](std::string_view user, std::string_view way_out) {
    throw Error(kInUse, "the column {} is in use by {}", sql::QuoteName(field.name), user)
        .Hint("{}", way_out);
  };
  for (const iceberg::PartitionField& other : definition_.spec.fields) {
    if (ids.contains(other.source_id))
      refuse("the partition field " + other.name,
             "First run DROP PARTITION FIELD " + sql::QuoteName(other.name));
  }
  for (const iceberg::SortField& key : definition_.sort_order.fields) {
    if (ids.contains(key.source_id))
      refuse("the sort order", "First run WRITE UNORDERED, or WRITE ORDERED BY without it");
  }
  for (const int id : definition_.schema.identifier_field_ids) {
    if (ids.contains(id)) refuse("the table's key", "First run DROP PRIMARY KEY");
  }
}

void ColumnEditor::Apply(const sql::DropColumns& drop) {
  for (const sql::Name& path : drop.columns) {
    try {
      const auto [parent, index] = FindMember(path);
      std::vector<Field>& siblings = parent.field->children;
      Located(path.span, [&] { RequireUnused(siblings[index]); });
      if (siblings.size() == 1)
        throw Error(kInvalid, "the last column of a table or a struct cannot be dropped").At(path.span);
      const auto at = static_cast<std::ptrdiff_t>(index);
      siblings.erase(siblings.begin() + at);
      parent.type->children.erase(parent.type->children.begin() + at);
      parent.type->names.erase(parent.type->names.begin() + at);
    } catch (const Error& error) {
      if (error.code() != kNotFound || !drop.if_exists) throw;
    }
  }
}

void ColumnEditor::RenameInExpressions(const std::string& before, const std::string& after) {
  for (auto& [id, column] : expressions_) {
    if (!column.generated) continue;
    std::string& text = column.generated->text;
    for (const sql::Name& name : sql::ColumnsNamedIn(sql::ParseExpression(text)) | std::views::reverse) {
      if (name.parts[0] == before)
        text.replace(name.span.begin, name.span.end - name.span.begin, sql::QuoteName(after));
    }
  }
}

void ColumnEditor::Apply(const sql::RenameColumn& rename) {
  const Place place = FindMember(rename.column);
  Field& field = *place.node().field;
  if (!EqualsIgnoreCase(field.name, rename.name))
    RequireFreeName(place.parent.field->children, rename.name, rename.column.span);
  const std::string name = IsTop(place) ? Lower(rename.name) : rename.name;
  if (IsTop(place)) RenameInExpressions(Lower(field.name), name);
  field.name = place.parent.type->names[place.index] = name;
}

// Whatever referred to the one goes on with the other.
void ColumnEditor::Succeed(const Field& before, const Field& after) {
  if (std::ranges::contains(definition_.schema.identifier_field_ids, before.id)) RequireUnused(before);
  if (const auto key = keys::KeyOf(table_); key && key->sequence && key->sequence->id == before.id)
    throw Error(kInUse, "the table orders changes by {}, and remembers deleted keys in its present type",
                sql::QuoteName(before.name))
        .Hint("To convert it and forget those keys, unset {} meanwhile", keys::kSequenceProperty);
  // Java ties an identity partition's name to its source's id, in every spec that the table has ever had.
  const std::string path = Join(iceberg::PathOfField(table_.schema().fields, before.id), ".");
  for (const iceberg::PartitionSpec& spec : table_.specs()) {
    if (std::ranges::contains(spec.fields, path, &iceberg::PartitionField::name))
      throw Error(kUnsupported,
                  "the table is or was partitioned by {}, so other engines could not read it with the column "
                  "converted",
                  sql::QuoteName(path))
          .Hint(
              "First give the column another name. Or copy the table with CREATE TABLE ... AS SELECT, and "
              "put the copy in its place with RENAME TO");
  }
  query::RecordSuccessor(definition_.properties, before.id, after.id);
  if (expressions_.contains(before.id)) expressions_[after.id] = expressions_[before.id];
  for (iceberg::SortField& key : definition_.sort_order.fields) {
    if (key.source_id == before.id)
      key.transform.AppliesTo(after.type) ? void(key.source_id = after.id) : RequireUnused(before);
  }
  if (std::ranges::contains(definition_.spec.fields, before.id, &iceberg::PartitionField::source_id))
    RequireUnused(before);
}

void ColumnEditor::ChangeType(const Place& place, const sql::AlterColumn& alter) {
  const auto [field, type] = place.node();
  if (alter.conversion && !IsTop(place))
    throw Error(kUnsupported, "USING is for a whole column").Hint("Give the whole column its new type");
  if (!alter.conversion) RequireConvertible(*type, *alter.type);
  if (*type == *alter.type && !alter.conversion) return;
  const std::vector<Field> before = {*field};
  std::vector<Field> after = {query::FieldFor({field->name, *alter.type, field->required, field->doc})};
  KeepFieldIds(after, before);
  definition_.last_column_id = iceberg::AssignFieldIds(after, definition_.last_column_id);
  needs_rewrite_ = alter.conversion || !HoldsAll(*type, *alter.type);
  VisitRenumbered(after, before, [&](const Field& old, const Field& renumbered) {
    needs_rewrite_ = true;
    Succeed(old, renumbered);
  });
  if (after[0].id == field->id) after[0].attributes = field->attributes;
  changes_values_ = !needs_rewrite_ && (field->type == TypeId::kFloat || iceberg::IsNested(field->type));
  *field = after[0];
  *type = *alter.type;
  if (IsTop(place) && field->id != before[0].id) SetDefault(place, expressions_[field->id].default_value);
}

void ColumnEditor::SetDefault(const Place& place, const std::optional<sql::StoredExpr>& value) {
  if (!IsTop(place))
    throw Error(kUnsupported, "only a column can have a default, and not a field within one");
  const auto [field, type] = place.node();
  sql::ColumnDefinition& column = expressions_[field->id];
  column.type = *type;
  column.default_value = value;
  CheckColumnClauses(column);
  if (definition_.format_version >= 3) DeclareDefault(environment_, settings_, *field, column, false);
}

void ColumnEditor::Apply(const sql::AlterColumn& alter) {
  const bool moves = alter.place.is_first || alter.place.after;
  const Place place = moves ? FindMember(alter.column) : FindPlace(alter.column);
  Field& field = *place.node().field;
  Located(alter.column.span, [&] {
    if (alter.type) ChangeType(place, alter);
    if (alter.comment) field.doc = *alter.comment;
    if (alter.default_value) SetDefault(place, *alter.default_value);
    changes_values_ |= alter.default_value.has_value();
    if (alter.not_null == true && !IsTop(place))
      throw Error(kUnsupported, "only a column can be made NOT NULL, and not a field within one");
    if (alter.not_null == false && std::ranges::contains(definition_.schema.identifier_field_ids, field.id))
      RequireUnused(field);
    if (alter.not_null == false && field.name == "key" && place.parent.field->type == TypeId::kMap)
      throw Error(kInvalid, "a map's key cannot be NULL");
    field.required = alter.not_null.value_or(field.required);
    Move(place, alter.place);
  });
}

iceberg::TableDefinition ColumnEditor::Finish() {
  definition_.schema.fields = root_.children;
  for (const Field& old : table_.schema().fields) query::RecordColumn(definition_.properties, old, nullptr);
  for (size_t i = 0; i < root_.children.size(); ++i) {
    sql::ColumnDefinition column = expressions_[root_.children[i].id];
    column.type = root_type_.children[i];
    query::RecordColumn(definition_.properties, root_.children[i], &column);
  }
  FollowPaths(definition_.properties, table_.schema(), definition_.schema);
  CheckExpressions(environment_, settings_, definition_);
  return definition_;
}

}  // namespace lakepipe::planning

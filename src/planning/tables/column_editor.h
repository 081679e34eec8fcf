#pragma once

#include "planning/core/environment.h"

namespace lakepipe::planning {

// Changes a table's columns at any depth, with all that refers to them: partitioning, sort order, generated
// columns and properties. Calls throw for a change that is wrong, and point at its place in the statement.
class ColumnEditor {
 public:
  ColumnEditor(const Environment& environment, const query::Settings& settings,
               const iceberg::TableMetadata& table);

  void Apply(const sql::AddColumns& add);
  void Apply(const sql::DropColumns& drop);
  void Apply(const sql::RenameColumn& rename);
  void Apply(const sql::AlterColumn& alter);

  // Whether the rows must be written anew, in the same commit.
  bool needs_rewrite() const { return needs_rewrite_; }
  // Whether a flow would now make other values of the records that it has loaded.
  bool changes_values() const { return changes_values_; }
  iceberg::TableDefinition Finish();

 private:
  // A field, and its declared type. The table is a struct.
  struct Node {
    iceberg::Field* field = nullptr;
    Type* type = nullptr;

    Node Child(size_t index) const { return {&field->children[index], &type->children[index]}; }
  };
  struct Place {
    Node parent;
    size_t index = 0;

    Node node() const { return parent.Child(index); }
  };

  Node Root() { return {&root_, &root_type_}; }
  Node FindNode(const sql::Name& path);
  Place FindPlace(const sql::Name& path);
  Place FindMember(const sql::Name& path);
  bool IsTop(const Place& place) const { return place.parent.field == &root_; }

  void Move(const Place& place, const sql::ColumnPlace& to);
  void ChangeType(const Place& place, const sql::AlterColumn& alter);
  void SetDefault(const Place& place, const std::optional<sql::StoredExpr>& value);
  void Succeed(const iceberg::Field& before, const iceberg::Field& after);
  void RequireUnused(const iceberg::Field& field) const;
  void RenameInExpressions(const std::string& before, const std::string& after);

  const Environment& environment_;
  const query::Settings& settings_;
  const iceberg::TableMetadata& table_;
  iceberg::TableDefinition definition_;
  iceberg::Field root_;
  Type root_type_;
  std::map<int, sql::ColumnDefinition> expressions_;  // By the id. Only the default and generated count.
  bool needs_rewrite_ = false;
  bool changes_values_ = false;
};

// Properties that name a column go with it.
void FollowPaths(iceberg::Properties& properties, const iceberg::Schema& before,
                 const iceberg::Schema& after);
// Gives `fields`, which have no ids, those of their namesakes in `earlier` where Iceberg allows that.
void KeepFieldIds(std::vector<iceberg::Field>& fields, const std::vector<iceberg::Field>& earlier);
// Calls `visit` for each field that has another id than its namesake in `earlier`.
void VisitRenumbered(
    const std::vector<iceberg::Field>& fields, const std::vector<iceberg::Field>& earlier,
    const std::function<void(const iceberg::Field& before, const iceberg::Field& after)>& visit);

}  // namespace lakepipe::planning

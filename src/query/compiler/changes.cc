#include <algorithm>

#include "base/clock.h"
#include "base/names.h"
#include "query/compiler/binder.h"
#include "query/compiler/choices.h"
#include "query/compiler/join_conditions.h"
#include "query/types.h"
#include "sql/substitution.h"

namespace lakepipe::query {
namespace {

using sql::ChangeClause;
using sql::ColumnDefinition;

// An assignment to a column, or to what `fields` leads to in it.
struct Assigned {
  std::span<const std::string> fields;
  const sql::Assignment* assignment = nullptr;
};

std::string ActionCode(RowAction action) { return std::to_string(std::to_underlying(action)); }

class ChangeCompiler {
 public:
  ChangeCompiler(Compilation& compilation, const sql::ChangeRows& change, const Target& target)
      : compilation_(compilation), change_(change), target_(target) {}

  Plan Compile() {
    const Relation rows = ChooseClause(change_.source ? Joined() : Filtered());
    const bool writes_rows = std::ranges::any_of(
        change_.clauses, [](const ChangeClause& clause) { return clause.action != ChangeClause::kDelete; });
    std::vector<ScopeColumn> columns = writes_rows ? NewValues(rows) : std::vector<ScopeColumn>();
    std::ranges::move(PlaceAndAction(rows), std::back_inserter(columns));
    const std::string is_wanted = fmt::format(" WHERE {} IS NOT NULL", rows.scope.columns.back().value.sql);
    Block block = compilation_.Select(rows, std::move(columns), is_wanted);
    if (writes_rows) {
      const Relation assigned = compilation_.AsRelation(std::move(block), nullptr);
      columns = CompleteRow(compilation_, assigned.scope, target_);
      columns.insert(columns.end(), assigned.scope.columns.end() - kChangeColumns,
                     assigned.scope.columns.end());
      block = compilation_.Select(assigned, std::move(columns));
    }
    compilation_.plan.writes_rows = writes_rows;
    compilation_.plan.looks_at_matched_row = LooksAtMatchedRow(rows);
    // As in Spark, unless all that can happen to a matched row is the same DELETE.
    compilation_.plan.refuses_second_match =
        std::ranges::any_of(change_.clauses, [](const ChangeClause& clause) {
          return clause.when == ChangeClause::kMatched &&
                 (clause.condition || clause.action != ChangeClause::kDelete);
        });
    compilation_.plan.sql = std::move(block.sql);
    for (const ScopeColumn& column : block.columns)
      compilation_.plan.columns.push_back({column.name, column.value.type});
    return compilation_.plan;
  }

 private:
  bool Has(ChangeClause::When when) const {
    return std::ranges::contains(change_.clauses, when, &ChangeClause::when);
  }

  const std::string& TargetName() const {
    return change_.target.alias.empty() ? change_.target.name.parts.back() : change_.target.alias;
  }

  bool LooksAtMatchedRow(const Relation& rows) const {
    const auto is_stored = [&](const sql::Name& column) {
      const std::string name = Lower(column.parts[0]);
      return name == TargetName() || (std::ranges::contains(StoredColumns(rows), name, &ScopeColumn::name) &&
                                      !std::ranges::contains(SourceColumns(rows), name, &ScopeColumn::name));
    };
    const auto looks = [&](const std::optional<sql::Expr>& expr) {
      return expr && std::ranges::any_of(sql::ColumnsNamedIn(*expr), is_stored);
    };
    // One that only keeps the old value in place of a NULL still overwrites.
    const auto builds_on_it = [&](const sql::Assignment& one) {
      const bool is_fallback =
          one.value && one.value->kind == sql::Expr::kCall && !one.value->args.empty() &&
          std::ranges::contains(Strings{"coalesce", "nvl", "ifnull"}, Lower(one.value->text));
      return is_fallback ? looks(one.value->args[0]) : looks(one.value);
    };
    return std::ranges::any_of(change_.clauses, [&](const ChangeClause& clause) {
      return clause.when == ChangeClause::kMatched &&
             (looks(clause.condition) || std::ranges::any_of(clause.assignments, builds_on_it));
    });
  }

  Relation Stored() {
    Relation stored = CompileFrom(compilation_, change_.target, nullptr);
    target_width_ = source_end_ = stored.scope.columns.size();
    return stored;
  }

  Relation Filtered() {
    Relation stored = Stored();
    if (!change_.condition) return stored;
    const std::string where =
        " WHERE " + Binder(compilation_, stored.scope).BindCondition(*change_.condition);
    PushDown(compilation_, *change_.condition, stored.scope, stored.prunable);
    return compilation_.AsRelation(compilation_.Select(stored, stored.scope.columns, where), nullptr);
  }

  // The target's columns, the source's, and one that is NULL where there is no source row.
  Relation Joined() {
    const Relation stored = Stored();
    Relation source = CompileFrom(compilation_, *change_.source, nullptr);
    source_end_ += source.scope.columns.size();
    source.scope.columns.push_back({.value = {"true", Type::kBoolean}, .hidden = true});
    source = compilation_.AsRelation(compilation_.Select(source, source.scope.columns), nullptr);
    Scope scope = stored.scope;
    std::ranges::copy(source.scope.columns, std::back_inserter(scope.columns));
    const std::string on =
        HashableCondition(compilation_, *change_.condition, scope, stored.scope, source.scope);
    const bool keeps_target = Has(ChangeClause::kNotMatchedBySource);
    const bool keeps_source = Has(ChangeClause::kNotMatched);
    if (!keeps_target) PushDown(compilation_, *change_.condition, scope, stored.prunable);
    if (!keeps_target)
      compilation_.plan.matched_values =
          MatchedValues(compilation_, *change_.condition, scope, stored.scope, source);
    const char* kind = keeps_target ? (keeps_source ? "FULL" : "LEFT") : keeps_source ? "RIGHT" : "INNER";
    return {fmt::format("({} {} JOIN {} ON {})", stored.sql, kind, source.sql, on), std::move(scope)};
  }

  std::span<const ScopeColumn> StoredColumns(const Relation& rows) const {
    return std::span(rows.scope.columns).first(target_width_);
  }
  std::span<const ScopeColumn> SourceColumns(const Relation& rows) const {
    return std::span(rows.scope.columns).subspan(target_width_, source_end_ - target_width_);
  }

  Value StoredValue(const Relation& rows, const std::string& name) const {
    const auto columns = StoredColumns(rows);
    return std::ranges::find(columns, name, &ScopeColumn::name)->value;
  }

  // The target's scan ends with these three.
  Value Metadata(const Relation& rows, ChangeColumn column) const {
    return StoredColumns(rows).last(kRowAction)[column].value;
  }

  // A clause sees only the rows that it has.
  Scope ScopeOf(const Relation& rows, const ChangeClause& clause) const {
    Scope scope;
    if (clause.when != ChangeClause::kNotMatched)
      std::ranges::copy(StoredColumns(rows), std::back_inserter(scope.columns));
    if (clause.when != ChangeClause::kNotMatchedBySource)
      std::ranges::copy(SourceColumns(rows), std::back_inserter(scope.columns));
    return scope;
  }

  // Adds the index of the row's clause. A matched row that has none gets -1, since it may be matched twice.
  Relation ChooseClause(const Relation& rows) {
    const auto choose = [&](ChangeClause::When when) {
      std::string cases;
      for (size_t i = 0; i < change_.clauses.size(); ++i) {
        const ChangeClause& clause = change_.clauses[i];
        if (clause.when != when) continue;
        const Scope scope = ScopeOf(rows, clause);
        cases += fmt::format(
            " WHEN {} THEN {}",
            clause.condition ? Binder(compilation_, scope).BindCondition(*clause.condition) : "true", i);
      }
      return cases.empty()
                 ? "NULL::INTEGER"
                 : fmt::format("CASE{}{} END", cases, when == ChangeClause::kMatched ? " ELSE -1" : "");
    };
    std::string chosen = choose(ChangeClause::kNotMatchedBySource);
    if (change_.source) {
      chosen = fmt::format("CASE WHEN {} IS NULL THEN {} WHEN {} IS NULL THEN {} ELSE {} END",
                           rows.scope.columns.back().value.sql, chosen, Metadata(rows, kChangedPosition).sql,
                           choose(ChangeClause::kNotMatched), choose(ChangeClause::kMatched));
    }
    std::vector<ScopeColumn> columns = rows.scope.columns;
    columns.push_back({.value = {chosen, Type::kInt}});

    return compilation_.AsRelation(compilation_.Select(rows, std::move(columns)), nullptr);
  }

  std::vector<ScopeColumn> PlaceAndAction(const Relation& rows) const {
    std::string action = "CASE " + rows.scope.columns.back().value.sql;
    for (size_t i = 0; i < change_.clauses.size(); ++i) {
      const ChangeClause::Action what = change_.clauses[i].action;
      action += fmt::format(" WHEN {} THEN {}", i,
                            ActionCode(what == ChangeClause::kDelete   ? RowAction::kDelete
                                       : what == ChangeClause::kUpdate ? RowAction::kUpdate
                                                                       : RowAction::kInsert));
    }
    std::vector<ScopeColumn> columns;
    for (const ChangeColumn column : {kChangedRowId, kChangedFile, kChangedPosition})
      columns.push_back({.value = Metadata(rows, column)});
    columns.push_back(
        {.value = Typed(fmt::format("{} ELSE {} END", action, ActionCode(RowAction::kKeep)), Type::kInt)});
    return columns;
  }

  // By the column's name.
  std::map<std::string, std::vector<Assigned>> AssignmentsOf(const ChangeClause& clause) const {
    Strings names;
    Strings fillable;
    for (const ColumnDefinition& column : target_.columns) {
      names.push_back(column.name);
      if (!column.generated) fillable.push_back(column.name);
    }
    const Strings& implied = target_.implied_columns.empty() ? fillable : target_.implied_columns;
    const std::string& table = TargetName();
    std::map<std::string, std::vector<Assigned>> assigned;
    for (const sql::Assignment& assignment : clause.assignments) {
      std::span<const std::string> path = assignment.column.parts;
      if (path.empty() && clause.assignments.size() != implied.size())
        throw Error(kInvalid, "there are {} value(s), but table {} takes {}", clause.assignments.size(),
                    target_.name, implied.size())
            .Hint("List the columns after INSERT")
            .At(assignment.column.span);
      if (path.empty()) path = {&implied[&assignment - clause.assignments.data()], 1};
      // Up to the table's name, a path may be a qualifier.
      const auto qualifier = std::ranges::find(path, table);
      if (path.end() - qualifier > 1 && std::ranges::contains(names, qualifier[1]) &&
          (qualifier == path.begin() || !std::ranges::contains(names, path[0])))
        path = {qualifier + 1, path.end()};
      if (!std::ranges::contains(names, path[0]))
        throw Error(kNotFound, "table {} has no column {}", target_.name, sql::QuoteName(path[0]))
            .Hint("{}", Suggest(path[0], names, "The columns are " + Excerpt(Join(names), 400)))
            .At(assignment.column.span);
      if (!std::ranges::contains(fillable, path[0]))
        throw Error(kInvalid, "the column {} is generated", sql::QuoteName(path[0]))
            .Hint("Leave it out")
            .At(assignment.column.span);
      assigned[path[0]].push_back({path.subspan(1), &assignment});
    }
    return assigned;
  }

  // `old` with the assignments to it, or to fields within it.
  Value WithAssignments(Binder& binder, const Value& old, const Type& type,
                        const std::vector<Assigned>& assigned) const {
    if (assigned.empty()) return StoreInColumn(binder, old, type, target_);
    const Span span = assigned.back().assignment->column.span;
    if (std::ranges::any_of(assigned, [](const Assigned& one) { return one.fields.empty(); })) {
      if (assigned.size() > 1) throw Error(kInvalid, "this is given a value twice").At(span);
      const std::optional<sql::Expr>& value = assigned[0].assignment->value;
      if (!value) return NullOf(type);
      if (IsChoice(*value) && type.is_numeric()) return BindChoiceAs(binder, *value, type);
      return Located(value->span, [&] { return StoreInColumn(binder, binder.Bind(*value), type, target_); });
    }
    if (type.kind != Type::kStruct)
      throw Error(kInvalid, "only a struct's fields can be set by themselves, not those of {}",
                  Upper(type.ToString()))
          .At(span);
    std::vector<std::vector<Assigned>> by_field(type.names.size());
    for (const Assigned& one : assigned) {
      Located(one.assignment->column.span, [&] { FieldNamed(binder, NullOf(type), one.fields[0]); });
      by_field[PlaceIn(type.names, one.fields[0])].push_back({one.fields.subspan(1), one.assignment});
    }
    Values fields;
    for (size_t i = 0; i < by_field.size(); ++i)
      fields.push_back(WithAssignments(binder, StructField(old, i), type.children[i], by_field[i]));
    return BuildStruct({}, fields, type);
  }

  Value FromSource(const Relation& rows, const ColumnDefinition& column) const {
    const Scope source{SourceColumns(rows) | std::ranges::to<std::vector>()};
    if (std::ranges::none_of(source.columns,
                             [&](const ScopeColumn& one) { return EqualsIgnoreCase(one.name, column.name); }))
      throw Error(kNotFound, "* needs the column {} in the source too", sql::QuoteName(column.name))
          .Hint("Select it there, or name the columns in place of *");
    return Binder(compilation_, source).Bind({.kind = sql::Expr::kColumn, .text = column.name});
  }

  // One for each column that is not generated.
  Values ValuesOf(const Relation& rows, const ChangeClause& clause) const {
    const Scope scope = ScopeOf(rows, clause);
    Binder binder(compilation_, scope);
    auto by_column = AssignmentsOf(clause);
    Values values;
    for (const ColumnDefinition& column : target_.columns) {
      if (column.generated) continue;
      binder.set_column(column.name);
      const Type type = WithoutLengths(column.type);
      const std::vector<Assigned>& assigned = by_column[column.name];
      const bool asks_default =
          assigned.size() == 1 && assigned[0].fields.empty() && !assigned[0].assignment->value;
      try {
        if (clause.takes_all && (target_.implied_columns.empty() ||
                                 std::ranges::contains(target_.implied_columns, column.name))) {
          values.push_back(StoreInColumn(binder, FromSource(rows, column), type, target_));
        } else if (asks_default || (assigned.empty() && clause.action == ChangeClause::kInsert)) {
          values.push_back(DefaultValue(binder, column));
        } else {
          values.push_back(WithAssignments(binder, StoredValue(rows, column.name), type, assigned));
        }
      } catch (const Error& error) {
        throw Error(error.code(), "column {}: {}", sql::QuoteName(column.name), error.message())
            .Hint("{}", error.hint())
            .At(error.span().value_or(clause.span));
      }
    }
    return values;
  }

  // A row that is not written keeps its values, which pass the table's constraints.
  std::vector<ScopeColumn> NewValues(const Relation& rows) const {
    std::map<size_t, Values> by_clause;
    for (size_t i = 0; i < change_.clauses.size(); ++i) {
      if (change_.clauses[i].action != ChangeClause::kDelete)
        by_clause[i] = ValuesOf(rows, change_.clauses[i]);
    }
    std::vector<ScopeColumn> columns;
    for (const ColumnDefinition& column : target_.columns) {
      if (column.generated) continue;
      std::string cases;
      for (const auto& [index, values] : by_clause)
        cases += fmt::format(" WHEN {} THEN {}", index, values[columns.size()].sql);
      const std::string chosen =
          !change_.source ? by_clause.at(0)[columns.size()].sql
                          : fmt::format("CASE {}{} ELSE {} END", rows.scope.columns.back().value.sql, cases,
                                        StoredValue(rows, column.name).sql);
      columns.push_back({column.name, Typed(chosen, WithoutLengths(column.type))});
    }
    return columns;
  }

  Compilation& compilation_;
  const sql::ChangeRows& change_;
  const Target& target_;
  size_t target_width_ = 0;
  size_t source_end_ = 0;
};

}  // namespace

Plan CompileChange(const sql::ChangeRows& change, const Resolver& resolver, const Settings& settings,
                   const Target& target) {
  Compilation compilation{resolver, settings, false, NowMicros()};
  compilation.prunes = true;
  compilation.target = &target;
  return ChangeCompiler(compilation, change, target).Compile();
}

}  // namespace lakepipe::query

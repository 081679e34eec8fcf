#include "sql/substitution.h"

#include <algorithm>
#include <ranges>

namespace lakepipe::sql {
namespace {

// Visits a tree that it owns. What is shared is copied first.
struct Editor {
  std::function<void(Expr&)> on_expr = [](Expr&) {};
  std::function<void(TableRef&)> on_table = [](TableRef&) {};  // After its parts.
  std::function<void(Query&)> on_query = [](Query&) {};
  Strings defined;  // By the WITH clauses in scope.

  template <typename T>
  void Edit(std::shared_ptr<const T>& shared) {
    if (!shared) return;
    auto copy = std::make_shared<T>(*shared);
    Edit(*copy);
    shared = std::move(copy);
  }
  template <typename T>
  void Edit(std::optional<T>& part) {
    if (part) Edit(*part);
  }
  template <typename T>
  void Edit(std::vector<T>& parts) {
    for (T& part : parts) Edit(part);
  }
  template <typename... Parts>
  void EditAll(Parts&... parts) {
    (Edit(parts), ...);
  }

  void Edit(SortKey& key) { Edit(key.expr); }
  void Edit(SelectItem& item) { Edit(item.expr); }
  void Edit(Window& window) { EditAll(window.partition_by, window.order_by); }
  void Edit(Assignment& assignment) { Edit(assignment.value); }
  void Edit(ChangeClause& clause) { EditAll(clause.condition, clause.assignments); }
  void Edit(Expr& expr) {
    EditAll(expr.args, expr.query, expr.filter, expr.window);
    on_expr(expr);
  }
  void Edit(TableRef& table) {
    EditAll(table.query, table.expr, table.rows, table.inputs, table.as_of);
    on_table(table);
  }
  void Edit(Query& query) {
    const size_t outer = defined.size();
    for (TableRef& common : query.ctes) {
      Edit(common);
      defined.push_back(common.alias);
    }
    EditAll(query.operands, query.items, query.from, query.where, query.group_by, query.having, query.qualify,
            query.order_by);
    on_query(query);
    defined.resize(outer);
  }
};

QueryPointer PointingAt(QueryPointer query, Span span) {
  Editor editor{[&](Expr& expr) { expr.span = span; },
                [&](TableRef& table) { table.span = table.name.span = span; },
                [&](Query& one) { one.span = span; }};
  editor.Edit(query);
  return query;
}

template <typename... Parts>
void SubstituteIn(const TableSubstitute& substitute, Parts&... parts) {
  Editor editor;
  editor.on_table = [&](TableRef& table) {
    const Strings& name = table.name.parts;
    if (table.kind != TableRef::kTable ||
        (name.size() == 1 && std::ranges::contains(editor.defined, name[0])))
      return;
    const QueryPointer query = Located(table.span, [&] { return substitute(table); });
    if (!query) return;
    table = {.kind = TableRef::kSubquery,
             .query = PointingAt(query, table.span),
             .alias = table.alias.empty() ? name.back() : table.alias,
             .column_aliases = table.column_aliases,
             .span = table.span};
  };
  editor.EditAll(parts...);
}

}  // namespace

QueryPointer SubstituteTables(const QueryPointer& query, const TableSubstitute& substitute) {
  QueryPointer copy = query;
  SubstituteIn(substitute, copy);
  return copy;
}

ChangeRows SubstituteTables(ChangeRows change, const TableSubstitute& substitute) {
  SubstituteIn(substitute, change.source, change.condition, change.clauses);
  return change;
}

std::vector<Name> ColumnsNamedIn(Expr expr) {
  std::vector<Name> names;
  Editor editor{[&](const Expr& part) {
    if (part.kind == Expr::kColumn) names.push_back({{part.text}, part.span});
  }};
  editor.Edit(expr);
  std::ranges::sort(names, {}, [](const Name& name) { return name.span.begin; });
  return names;
}

}  // namespace lakepipe::sql

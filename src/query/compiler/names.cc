#include <algorithm>
#include <ranges>

#include "query/compiler/binder.h"

// Finds what a name in an expression means.
#include "base/names.h"

namespace lakepipe::query {
namespace {

using sql::Expr;

// The parts of a.b.c; nothing if it is more than names.
std::optional<Strings> PathOf(const Expr& expr) {
  if (expr.kind == Expr::kColumn) return Strings{expr.text};
  auto path = expr.kind == Expr::kField ? PathOf(expr.args[0]) : std::nullopt;
  if (path) path->push_back(Lower(expr.text));
  return path;
}

bool HasQualifier(const ScopeColumn& column, const Strings& qualifier) {
  if (qualifier.empty()) return !column.needs_qualifier;
  return qualifier.size() <= column.qualifier.size() &&
         std::equal(qualifier.rbegin(), qualifier.rend(), column.qualifier.rbegin());
}

const ScopeColumn* FindIn(const std::vector<ScopeColumn>& columns, const Strings& qualifier,
                          const std::string& name) {
  const ScopeColumn* found = nullptr;
  for (const ScopeColumn& column : columns) {
    if (!EqualsIgnoreCase(column.name, name) || !HasQualifier(column, qualifier)) continue;
    if (found != nullptr && found->value.sql != column.value.sql) {
      throw Error(kInvalid, "the column {} is ambiguous", sql::QuoteName(name))
          .Hint("Put its table's name or alias before it");
    }
    found = &column;
  }
  return found;
}

}  // namespace

Value FieldNamed(Binder& binder, const Value& owner, const std::string& name) {
  const Type& type = owner.type;
  if (type.kind == Type::kJson || type.kind == Type::kMap)
    return binder.Derive("a[b]", {owner, TextLiteral(name)});
  if (type.kind == Type::kArray && type.children[0].kind == Type::kStruct) {
    return binder.Transform(owner, [&](const Value& element) { return FieldNamed(binder, element, name); });
  }
  if (type.kind != Type::kStruct)
    throw Error(kInvalid, "{} has no field {}", Upper(type.ToString()), sql::QuoteName(name));
  const size_t place = PlaceIn(type.names, name);
  if (place == type.names.size()) {
    throw Error(kNotFound, "unknown field {}", sql::QuoteName(name))
        .Hint("{}", Suggest(name, type.names, "The fields are " + Join(type.names)));
  }
  return StructField(owner, place);
}

std::optional<Value> Binder::FindColumn(const Strings& qualifier, const std::string& name) {
  const auto find_alias = [&] {
    return aliases_ != nullptr && qualifier.empty() ? FindIn(*aliases_, {}, name) : nullptr;
  };
  for (const auto& [variable, value] : variables_ | std::views::reverse) {
    if (qualifier.empty() && variable == name) return value;
  }
  if (const ScopeColumn* alias = aliases_first_ ? find_alias() : nullptr) return alias->value;
  if (const ScopeColumn* column = FindIn(scope_.columns, qualifier, name)) {
    if (!grouped()) return column->value;
    if (const ScopeColumn* alias = find_alias()) return alias->value;
    throw Error(kInvalid, "the column {} is neither in GROUP BY nor inside an aggregate",
                sql::QuoteName(name))
        .Hint("Add it to GROUP BY, or use any_value({})", sql::QuoteName(name));
  }
  if (const ScopeColumn* alias = find_alias()) return alias->value;
  for (const Scope* scope = scope_.outer; scope != nullptr; scope = scope->outer) {
    if (const ScopeColumn* column = FindIn(scope->columns, qualifier, name))
      return Value{column->value.sql, column->value.type};
  }
  return std::nullopt;
}

Value Binder::BindName(const Expr& expr) {
  if (auto qualifier = PathOf(expr)) {
    qualifier->pop_back();
    if (const auto column = FindColumn(*qualifier, Lower(expr.text))) return *column;
    const auto is_table = [&](const ScopeColumn& column) { return HasQualifier(column, *qualifier); };
    const bool of_table = qualifier->empty() || (std::ranges::any_of(scope_.columns, is_table) &&
                                                 !FindColumn({}, qualifier->front()));
    if (expr.text == "current_date" || expr.text == "current_timestamp") return Derive(expr.text + "()", {});
    if (of_table) {
      Strings names;
      for (const ScopeColumn& column : scope_.columns | std::views::filter(is_table)) {
        if (!column.hidden || !column.name.starts_with('_')) names.push_back(column.name);
      }
      throw Error(kNotFound, "unknown column {}", sql::QuoteName(expr.text))
          .Hint("{}", Suggest(expr.text, names,
                              names.empty() ? "Text goes in quotes"
                                            : "The columns are " + Excerpt(Join(names), 400)));
    }
  }
  return FieldNamed(*this, Bind(expr.args[0]), expr.text);
}

std::vector<ScopeColumn> Binder::ExpandStar(const Expr& star) {
  const auto qualifier = star.args.empty() ? Strings() : PathOf(star.args[0]);
  std::vector<ScopeColumn> columns;
  for (const ScopeColumn& column : scope_.columns) {
    if (qualifier && !column.hidden && HasQualifier(column, *qualifier))
      columns.push_back({.name = column.name, .value = column.value, .unnamed = column.unnamed});
  }
  for (ScopeColumn& column : columns) {
    if (grouped()) column.value = Bind({.kind = Expr::kColumn, .text = column.name, .span = star.span});
  }
  if (columns.empty()) {
    const Value owner = star.args.empty() ? Value() : Bind(star.args[0]);
    if (owner.type.kind != Type::kStruct) throw Error(kInvalid, "* needs a table or a struct").At(star.span);
    for (size_t i = 0; i < owner.type.names.size(); ++i)
      columns.push_back({Lower(owner.type.names[i]), StructField(owner, i)});
  }
  for (const std::string& name : star.names) {
    if (std::erase_if(columns, [&](const ScopeColumn& column) { return column.name == name; }) == 0) {
      throw Error(kNotFound, "unknown column {} in EXCEPT", sql::QuoteName(name)).At(star.span);
    }
  }
  return columns;
}

}  // namespace lakepipe::query

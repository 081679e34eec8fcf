#include "query/compiler/join_conditions.h"

#include <algorithm>

#include "query/compiler/compilation.h"

namespace lakepipe::query {
namespace {

bool Mentions(const std::string& sql, const Scope& side) {
  return std::ranges::any_of(side.columns,
                             [&](const ScopeColumn& column) { return sql.contains(column.value.sql); });
}

bool IsPath(const sql::Expr& expr) {
  return expr.kind == sql::Expr::kColumn || (expr.kind == sql::Expr::kField && IsPath(expr.args[0]));
}

// The operands of its ANDs, in order.
std::vector<sql::Expr> Conjuncts(const sql::Expr& condition) {
  if (condition.kind != sql::Expr::kCall || condition.text != "and") return {condition};
  std::vector<sql::Expr> all;
  for (const sql::Expr& operand : condition.args)
    std::ranges::move(Conjuncts(operand), std::back_inserter(all));
  return all;
}

}  // namespace

std::string HashableCondition(Compilation& compilation, const sql::Expr& condition, const Scope& both,
                              const Scope& left, const Scope& right) {
  Binder binder(compilation, both);
  binder.set_joins();
  Strings terms;
  std::map<const Scope*, Value> by_missing_side;
  for (const sql::Expr& conjunct : Conjuncts(condition)) {
    const Value term =
        Located(conjunct.span, [&] { return binder.Coerce(binder.Bind(conjunct), Type::kBoolean); });
    const Scope* missing = !Mentions(term.sql, right) ? &right : !Mentions(term.sql, left) ? &left : nullptr;
    if (missing == nullptr) {
      terms.push_back(term.sql);
    } else if (const auto [earlier, is_first] = by_missing_side.try_emplace(missing, term); !is_first) {
      earlier->second = binder.Derive("a AND b", {earlier->second, term});
    }
  }
  const auto always = [](const Scope& side) {
    return fmt::format("(({} IS NULL) IS NOT NULL)", side.columns.back().value.sql);
  };
  for (const auto& [own, other] : {std::pair(&left, &right), {&right, &left}}) {
    if (by_missing_side.contains(other))
      terms.push_back(
          fmt::format("(({}) AND {}) = {}", by_missing_side[other].sql, always(*own), always(*other)));
  }
  return Join(terms, " AND ");
}

std::string EqualitiesIn(Compilation& compilation, const sql::Expr& where, const Scope& both) {
  const Scope own{both.columns};
  Binder binder(compilation, own);
  std::string equalities;
  for (const sql::Expr& term : Conjuncts(where)) {
    if (term.kind != sql::Expr::kCall || term.text != "=" || !std::ranges::all_of(term.args, IsPath))
      continue;
    try {
      const Type one = binder.Bind(term.args[0]).type;
      const Type other = binder.Bind(term.args[1]).type;
      // Any other conversion could fail for a pair that an earlier term rules out.
      if (one == other || (one.is_integer() && other.is_integer()))
        equalities += " AND " + binder.Bind(term).sql;
    } catch (const Error& error) {
      // It is about a table that is joined later.
      if (!error.is_refusal()) throw;
    }
  }
  return equalities;
}

std::map<int, std::string> MatchedValues(Compilation& compilation, const sql::Expr& condition,
                                         const Scope& both, const Scope& left, const Relation& right) {
  Binder binder(compilation, both);
  std::map<int, std::string> queries;
  for (const sql::Expr& term : Conjuncts(condition)) {
    for (size_t side = 0; term.kind == sql::Expr::kCall && term.text == "=" && side < 2; ++side) {
      // Anything but a path might fail for a row that another term rules out.
      if (!IsPath(term.args[0]) || !IsPath(term.args[1])) continue;
      const Value own = binder.Bind(term.args[side]);
      const Value other = binder.Bind(term.args[1 - side]);
      const auto column =
          std::ranges::find(left.columns, own.sql, [](const ScopeColumn& one) { return one.value.sql; });
      const bool are_integers = own.type.is_integer() && other.type.is_integer();
      const bool is_padded =
          (own.declared && own.declared->padded) || (other.declared && other.declared->padded);
      if (column == left.columns.end() || column->hidden || Mentions(other.sql, left) || is_padded ||
          (own.type != other.type && !are_integers))
        continue;
      queries[static_cast<int>(column - left.columns.begin())] =
          fmt::format("SELECT DISTINCT {} FROM {} WHERE {} IS NOT NULL",
                      Typed(other.sql, are_integers ? Type::kBigInt : own.type).sql, right.sql, other.sql);
    }
  }
  return queries;
}

}  // namespace lakepipe::query

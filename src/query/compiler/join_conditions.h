#pragma once

#include "query/compiler/binder.h"

// Conditions in the form that DuckDB can hash. It may not rearrange them itself, since that could move an
// expression ahead of its guard.
namespace lakepipe::query {

// The SQL of a join's ON. DuckDB compares every pair of rows if a term is about one side alone, so such terms
// are made comparisons of the two sides.
std::string HashableCondition(Compilation& compilation, const sql::Expr& condition, const Scope& both,
                              const Scope& left, const Scope& right);

// For a join without ON: the equalities of two columns that `where` asks for anyway, each after an AND.
std::string EqualitiesIn(Compilation& compilation, const sql::Expr& where, const Scope& both);

// By the index of a column of `left` that `condition` makes equal to a value of `right`: a query for those
// values. An integer comes as a BIGINT.
std::map<int, std::string> MatchedValues(Compilation& compilation, const sql::Expr& condition,
                                         const Scope& both, const Scope& left, const Relation& right);

}  // namespace lakepipe::query

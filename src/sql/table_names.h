#pragma once

#include "sql/ast.h"

// What a query's text says of the tables that it reads, without knowing any.
namespace lakepipe::sql {

// At any depth, in the order of the text. Those that a WITH clause defines are left out.
std::vector<Name> TablesNamedIn(const Query& query);
// Whether it has a *, and a set operation or a list of column aliases that may take it by position.
bool MatchesStarByPosition(const Query& query);

}  // namespace lakepipe::sql

#pragma once

#include "sql/ast.h"

// Finds where a query names tables, without knowing any.
namespace lakepipe::sql {

// At any depth, in the order of the text. Those that a WITH clause defines are left out.
std::vector<Name> TablesNamedIn(const Query& query);

}  // namespace lakepipe::sql

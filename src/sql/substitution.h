#pragma once

#include <functional>

#include "sql/statement.h"

// Copies of syntax trees with parts replaced.
namespace lakepipe::sql {

// Gives the subquery that stands for a named table, or null to leave the name.
using TableSubstitute = std::function<QueryPointer(const TableRef& table)>;

// Names that a WITH clause defines are left alone. An error in a subquery that was put in points at the name.
QueryPointer SubstituteTables(const QueryPointer& query, const TableSubstitute& substitute);
// Its target stays.
ChangeRows SubstituteTables(ChangeRows change, const TableSubstitute& substitute);

// The names in the expression that stand alone, or begin a path, with their places.
std::vector<Name> ColumnsNamedIn(Expr expr);

}  // namespace lakepipe::sql

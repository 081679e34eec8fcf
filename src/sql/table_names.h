#pragma once

#include <set>

#include "sql/ast.h"

// What a query's text says of the tables that it reads, without knowing any.
namespace lakepipe::sql {

// At any depth, in the order of the text. Those that a WITH clause defines are left out.
std::vector<Name> TablesNamedIn(const Query& query);

// How it gets at their columns, at any depth.
struct ColumnUse {
  bool has_star = false;
  bool has_natural_join = false;
  bool goes_by_position = false;  // In a set operation, or under a list of aliases.
  std::set<std::string> names;
};
ColumnUse ColumnUseIn(const Query& query);

}  // namespace lakepipe::sql

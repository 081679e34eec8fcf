#pragma once

#include "planning/core/environment.h"

// Columns' defaults and generating expressions.
namespace lakepipe::planning {

// Refuses what only a source's column may have, and a default beside a generating expression.
void CheckColumnClauses(const sql::ColumnDefinition& column);

// Compiles every default and generated column, and throws for one that is wrong.
void CheckExpressions(const Environment& environment, const query::Settings& settings,
                      const iceberg::TableDefinition& table);

// From format version 3 on, tells other engines of the column's default, if that is a constant. The rows that
// the table has get it too if the column `is_added`.
void DeclareDefault(const Environment& environment, const query::Settings& settings, iceberg::Field& field,
                    const sql::ColumnDefinition& column, bool is_added);
// The same for all columns, none of which is added.
void DeclareDefaults(const Environment& environment, const query::Settings& settings,
                     iceberg::TableDefinition& table);

}  // namespace lakepipe::planning

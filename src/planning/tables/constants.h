#pragma once

#include "planning/core/environment.h"

// Expressions that read no table, and are worked out while a statement is planned.
namespace lakepipe::planning {

Json Evaluate(const Environment& environment, const query::Settings& settings, const sql::Expr& expr);
// What follows TIMESTAMP AS OF.
int64_t AsOfMillis(const Environment& environment, const query::Settings& settings, const sql::Expr& time);

}  // namespace lakepipe::planning

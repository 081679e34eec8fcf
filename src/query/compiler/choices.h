#pragma once

#include "query/compiler/binder.h"

// Expressions that give one of several values, such as CASE and coalesce.
namespace lakepipe::query {

// CASE, if and coalesce: those whose result is one of their arguments.
bool IsChoice(const sql::Expr& expr);

// Stores each alternative as `type` by itself. In their common type, one that is only passed on would be
// rounded for the sake of another.
Value BindChoiceAs(Binder& binder, const sql::Expr& expr, const Type& type);

}  // namespace lakepipe::query

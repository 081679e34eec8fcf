#pragma once

#include "statements/core/invocation.h"

// INSERT. Its rows, its receipt and the table streams that it moves land in one commit.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::Insert& statement);
// Runs `plan`, which was compiled for `table` and moves no stream.
Result InsertRows(Invocation& call, const query::Plan& plan, const iceberg::Table& table);

// With its views expanded, and the values of PARTITION (...) among its outputs.
struct PlannedInsert {
  sql::QueryPointer query;
  query::Target target;
};
PlannedInsert PlanInsert(Invocation& call, const sql::Insert& statement, const iceberg::Table& table);

}  // namespace lakepipe::statements

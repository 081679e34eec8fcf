#pragma once

#include "statements/rows/row_change.h"

// ALTER TABLE, beside the flows and sinks that use the table.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::AlterTable& statement);
Result Execute(Invocation& call, const sql::RenameTable& statement);

// For a caller that has checked the flows itself. In one commit, with the statement's receipt.
void AddColumns(Invocation& call, const iceberg::Table& table, const sql::AddColumns& add);

// Commits what `plan` makes of the newest version while the table's flows stand still, unless one of them
// could not follow. The caller holds the definitions' lock.
iceberg::Table Reshape(Invocation& call, const iceberg::Table& table,
                       const std::function<iceberg::TableUpdate(const iceberg::Table& head)>& plan);

// The same for a layout that needs new rows, which `write` gives while the flows go on. It takes that lock
// itself, and throws kFenced for a conflict.
Result Rewrite(Invocation& call, const iceberg::Table& base, const iceberg::TableUpdate& layout,
               const std::function<void(RowChange&)>& write, const RowChange::Answer& answer);

}  // namespace lakepipe::statements

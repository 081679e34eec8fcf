#pragma once

#include "statements/core/invocation.h"

// CREATE and DROP of Iceberg tables.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::CreateTable& statement);
void WarnIfDifferent(Invocation& call, const sql::CreateTable& statement);

void DropTable(Invocation& call, const sql::Drop& drop);

// Checks the columns and the partitioning, and gives what a catalog needs to create the table.
iceberg::TableDefinition DefineTable(Invocation& call, const std::vector<sql::ColumnDefinition>& columns,
                                     const std::vector<sql::PartitionEntry>& partitioning);

}  // namespace lakepipe::statements

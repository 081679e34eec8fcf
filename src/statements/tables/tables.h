#pragma once

#include "statements/core/invocation.h"

// CREATE, ALTER and DROP of Iceberg tables.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::CreateTable& statement);
void WarnIfDifferent(Invocation& call, const sql::CreateTable& statement);
Result Execute(Invocation& call, const sql::AlterTable& statement);
void DropTable(Invocation& call, const sql::Drop& drop);

// Checks the columns and the partitioning, and gives what a catalog needs to create the table.
iceberg::TableDefinition DefineTable(Invocation& call, const ObjectName& name,
                                     const std::vector<sql::ColumnDefinition>& columns,
                                     const std::vector<sql::PartitionEntry>& partitioning);
// In one commit, with the statement's receipt.
void ChangeTable(Invocation& call, const iceberg::Table& table,
                 const std::vector<sql::ColumnDefinition>& added_columns, const sql::Options& properties);

}  // namespace lakepipe::statements

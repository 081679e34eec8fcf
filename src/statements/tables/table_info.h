#pragma once

#include "statements/core/invocation.h"

// What SHOW and DESC say of tables of every kind.
namespace lakepipe::statements {

ResolvedTable DescribeTable(Invocation& call, const sql::Show& show);
ResolvedTable ShowCreateTable(Invocation& call, const sql::Show& show);
ResolvedTable ShowTableProperties(Invocation& call, const sql::Show& show);
ResolvedTable ShowTables(Invocation& call, const sql::Show& show);
ResolvedTable ShowPartitions(Invocation& call, const sql::Show& show);

// Those that CREATE TABLE would take.
store::Options UserProperties(const iceberg::TableMetadata& table);

}  // namespace lakepipe::statements

#pragma once

#include "statements/core/invocation.h"

// The tables that list tables and their columns.
namespace lakepipe::statements {

// Nothing unless it is information_schema.tables or .columns. They cover the built-in catalog, or the one
// that `name` is in.
std::optional<ResolvedTable> InformationTable(Invocation& call, const ObjectName& name);

// As a query sees them, for a table of any kind or a view.
std::vector<sql::ColumnDefinition> ColumnsOfRelation(Invocation& call, const ObjectName& name, Span span);

}  // namespace lakepipe::statements

#pragma once

#include "iceberg/spec/table.h"
#include "query/compile.h"
#include "store/flow.h"
#include "store/objects.h"

// Which columns an INSERT fills, as it is typed. A stored flow keeps what was decided here.
namespace lakepipe::planning {

// `sink` is what the INSERT names, if that is a connector. The columns that it declares stand in for a list.
query::Target TargetFor(const sql::Insert& insert, const iceberg::Table& table,
                        const std::optional<store::Connector>& sink);
// For a sink whose table does not exist yet.
query::Target TargetFor(const sql::Insert& insert, const std::string& name,
                        std::vector<sql::ColumnDefinition> columns);

// For columns that have been decided.
query::Target TargetOf(const iceberg::Table& table, Strings columns);
// The target that an UPDATE or a MERGE fills.
query::Target TargetOfChange(const iceberg::Table& table, const sql::ChangeRows& change);

// The columns of a table that takes the plan's rows as they are, under `names` if there are any. It has
// the key of a change source.
std::vector<sql::ColumnDefinition> ColumnsFor(const query::Plan& plan, Span span, const Strings& names = {});

// The present names of the columns that a flow fills.
Strings CurrentNames(const iceberg::Table& table, const Strings& names, const std::vector<int>& ids);
Strings FilledColumns(const iceberg::Table& table, const store::FlowTarget& target);
// For each column whose fields have been renamed or moved since the flow's query was written.
using FormerTypes = decltype(query::Target::former);
FormerTypes FormerTypesOf(const iceberg::Table& table, const store::FlowTarget& target);
std::vector<int> IdsOf(const iceberg::Table& table, const Strings& names);

// The columns that a query has to fill by position.
Strings PositionalColumns(const query::Target& target);

// Refuses a flow's replacement that would leave NULL where the flow puts values, unless it lists its columns.
void RequireStillFilled(const sql::Insert& replacement, const iceberg::Table& table, const Strings& before,
                        const Strings& after);

}  // namespace lakepipe::planning

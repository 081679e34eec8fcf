#pragma once

#include "iceberg/spec/metadata.h"
#include "query/source.h"
#include "sql/statement.h"

// SQL columns in an Iceberg table. What Iceberg cannot say (TINYINT, JSON, lengths, defaults, generated
// columns) is kept in a table property for each field id.
namespace lakepipe::query {

// The nearest type that Iceberg has.
Type StorageType(const Type& type);

std::vector<sql::ColumnDefinition> ColumnsOf(const iceberg::TableMetadata& table);
// Adds the columns at the end, with new ids and their properties.
void AddColumns(iceberg::TableDefinition& table, const std::vector<sql::ColumnDefinition>& columns);

// Adds and widens columns and their fields, as far as Iceberg allows, so that they hold values of these
// types. Nothing if the table needs no change.
std::optional<iceberg::TableUpdate> MakeRoomFor(const iceberg::TableMetadata& table,
                                                const std::vector<Column>& values);

}  // namespace lakepipe::query

#pragma once

#include "iceberg/spec/metadata.h"
#include "query/source.h"
#include "sql/statement.h"

// SQL columns in an Iceberg table. What Iceberg cannot say (TINYINT, JSON, lengths, defaults, generated
// columns) is kept in a table property for each field id.
namespace lakepipe::query {

// The nearest type that Iceberg has.
Type StorageType(const Type& type);

std::vector<sql::ColumnDefinition> ColumnsOf(const iceberg::TableDefinition& table);
std::vector<sql::ColumnDefinition> ColumnsOf(const iceberg::TableMetadata& table);

// Without ids. Throws kInvalid for a type that no table can hold.
iceberg::Field FieldFor(const sql::ColumnDefinition& column);
// Keeps what Iceberg cannot say of the column, or forgets the field if there is none.
void RecordColumn(iceberg::Properties& properties, const iceberg::Field& field,
                  const sql::ColumnDefinition* column);
// Adds the columns at the end, with new ids and their properties.
void AddColumns(iceberg::TableDefinition& table, const std::vector<sql::ColumnDefinition>& columns);

// `columns` are all of the table's. Those marked become its key, in place of any other.
void SetKey(iceberg::TableDefinition& table, const std::vector<sql::ColumnDefinition>& columns);

// A field whose type is changed by a rewrite gets a new id. These two let flows find it by the old one.
void RecordSuccessor(iceberg::Properties& properties, int old_id, int new_id);
// Null if it has been dropped.
const iceberg::Field* FindFieldOrSuccessor(const iceberg::TableMetadata& table, int id);

// Adds and widens columns and their fields, as far as Iceberg allows, so that they hold values of these
// types. Nothing if the table needs no change.
std::optional<iceberg::TableUpdate> MakeRoomFor(const iceberg::TableMetadata& table,
                                                const std::vector<Column>& values);

}  // namespace lakepipe::query

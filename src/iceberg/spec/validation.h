#pragma once

#include "iceberg/spec/metadata.h"

// What Iceberg's Java library and Spark demand of a table, beyond the specification. Calls throw kInvalid.
namespace lakepipe::iceberg {

void RequireReadable(const TableDefinition& definition);
// Faults that the table has already do not stop an update.
void RequireReadable(const TableMetadata& table, const TableUpdate& update);

// Whether engines keep this name for a column of their own.
bool IsReservedColumn(std::string_view name);

}  // namespace lakepipe::iceberg

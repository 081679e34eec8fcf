#pragma once

#include "planning/core/environment.h"

// A table's partitioning, sort order and properties, as statements set them. These throw kInvalid or
// kNotFound.
namespace lakepipe::planning {

// The field that a partition entry or a sort key names. It may be in structs, but in no list or map.
const iceberg::Field& SourceOf(const iceberg::Schema& schema, const sql::PartitionEntry& entry);
// As CREATE TABLE or ALTER TABLE takes them.
sql::PartitionEntry EntryOf(const iceberg::Schema& schema, int source_id,
                            const iceberg::Transform& transform);
std::vector<sql::PartitionEntry> PartitioningOf(const iceberg::Schema& schema,
                                                const iceberg::PartitionSpec& spec);

// `past` has the table's earlier specs, and is null for a new table. An empty `name` is chosen.
void AddPartitionField(iceberg::TableDefinition& table, const iceberg::TableMetadata* past,
                       const sql::PartitionEntry& entry, const std::string& name = "");
void Apply(iceberg::TableDefinition& table, const iceberg::TableMetadata& past,
           const sql::ChangePartitioning& change);
void Apply(iceberg::TableDefinition& table, const sql::SetSortOrder& order);
void Apply(iceberg::TableDefinition& table, const sql::ChangeProperties& change);

void Apply(iceberg::TableDefinition& table, const sql::ChangeKey& change);

// Whether a statement may set it.
bool IsUsersProperty(const std::string& key);
// For a table as it is about to be.
void CheckKey(const iceberg::Schema& schema, const iceberg::Properties& properties);

}  // namespace lakepipe::planning

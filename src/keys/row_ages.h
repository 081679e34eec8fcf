#pragma once

#include "keys/index/table_key.h"

// How long ago the files of a table that keeps first rows were added. Snapshots expire too soon to tell, so a
// property has the last commit of each sixteenth of lakepipe.upsert.within.
namespace lakepipe::keys {

// As iceberg::CompactionPolicy takes them. None for any other table.
std::vector<iceberg::SequenceNumber> AgesOf(const iceberg::TableMetadata& table);
// The keys of the files up to this one may come again.
iceberg::SequenceNumber ForgottenUpTo(const iceberg::TableMetadata& table, const TableKey& key);
// For the commit that follows `head`.
void NoteAge(const iceberg::TableMetadata& head, const TableKey& key, iceberg::SequenceNumber commit,
             iceberg::Properties& properties);

}  // namespace lakepipe::keys

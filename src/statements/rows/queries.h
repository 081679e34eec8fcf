#pragma once

#include "keys/change_set.h"
#include "statements/core/invocation.h"

// SELECT, and what any one-off query reads.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::QueryPointer& statement);

// It leaves table streams where they are. Given the query that `reference` is in, and its target, it also
// passes over the bad records that read_kafka tolerates.
query::ResolvedTable Resolve(Invocation& call, const sql::TableRef& reference,
                             const sql::Query* query = nullptr, const query::Target* target = nullptr);
query::Plan CompileQuery(Invocation& call, const sql::QueryPointer& written,
                         const query::Target* target = nullptr);
// Runs `plan`, which was compiled for `table`, into new data files. It commits nothing. For a keyed
// table they have one row for each key.
std::vector<iceberg::DataFile> WriteFiles(Invocation& call, const query::Plan& plan,
                                          const iceberg::Table& table);

// The same as upserts into a keyed table.
keys::ChangeSet WriteChanges(Invocation& call, const query::Plan& plan, const iceberg::Table& table);

}  // namespace lakepipe::statements

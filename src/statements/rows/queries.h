#pragma once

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
// Runs `plan`, which was compiled for `table`, into new data files. It commits nothing.
std::vector<iceberg::DataFile> WriteFiles(Invocation& call, const query::Plan& plan,
                                          const iceberg::Table& table);

}  // namespace lakepipe::statements

#pragma once

#include "commands/kafka_input.h"
#include "iceberg/append.h"

namespace lakepipe::commands {

// For a one-off statement. It leaves table streams where they are.
query::ResolvedTable Resolve(Invocation& call, const sql::TableRef& reference);
query::ResolvedTable ResolveIceberg(Context& context, const query::Settings& settings,
                                    const sql::TableRef& reference);

query::Target TargetOf(const iceberg::Table& table, Strings columns, Span span = {});
// Runs `plan`, which was compiled for `table`, and appends its rows in one commit.
Result WriteRows(Invocation& call, const query::Plan& plan, const iceberg::Table& table,
                 const iceberg::Stamper& stamper = {});

}  // namespace lakepipe::commands

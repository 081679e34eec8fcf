#pragma once

#include "statements/core/invocation.h"

// The table behind a sink.
namespace lakepipe::statements {

enum class MissingColumns { kRefuse, kAdd };

// Creates the table with `columns` if it is missing, and holds the sink's own columns against it if it is
// not.
iceberg::Table EnsureSinkTable(Invocation& call, const store::Connector& sink,
                               const std::vector<sql::ColumnDefinition>& columns,
                               MissingColumns missing = MissingColumns::kRefuse);

}  // namespace lakepipe::statements

#pragma once

#include "planning/core/environment.h"
#include "query/sources/sources.h"

// The tables that a query can read, other than those in Kafka.
namespace lakepipe::planning {

// An Iceberg table, perhaps as of some time, or the job history.
ResolvedTable ResolveIceberg(const Environment& environment, const query::Settings& settings,
                             const sql::TableRef& reference);

// The one that `reference` asks for with AS OF. Throws kNotFound.
int64_t SnapshotIdOf(const Environment& environment, const query::Settings& settings,
                     const iceberg::Table& table, const sql::TableRef& reference);

// The jobs that are wanted, newest first, a page at a time.
query::RowReader ReadJobs(store::JobHistory& jobs, const std::function<bool(const Row&)>& wanted);

}  // namespace lakepipe::planning

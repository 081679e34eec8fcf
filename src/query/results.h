#pragma once

#include "base/json.h"
#include "query/compile.h"
#include "query/engine.h"
#include "query/result_rows.h"

// Runs a plan for a client, within the limits of a result.
namespace lakepipe::query {

// Runs a plan and gives its rows in the forms that docs/server.md lists. Throws kLimitExceeded or
// kOutOfMemory for a result that is too large to hold.
std::shared_ptr<const ResultRows> FetchRows(Engine& engine, const Plan& plan, const TimeZone& zone);

std::shared_ptr<arrow::Schema> ResultSchema(const Plan& plan);

}  // namespace lakepipe::query

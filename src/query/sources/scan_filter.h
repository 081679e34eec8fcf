#pragma once

#include "iceberg/read/predicate.h"
#include "query/engine.h"

// From a query's filter to what Iceberg prunes by.
namespace lakepipe::query {

// For a source whose columns are `schema`'s. It runs a query for the constants. A test that it cannot put in
// Iceberg's terms, or whose constant fails, becomes unknown.
iceberg::Predicate ToPredicate(Engine& engine, const Filter& filter, const iceberg::Schema& schema);

}  // namespace lakepipe::query

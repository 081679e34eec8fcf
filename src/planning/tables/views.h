#pragma once

#include "planning/core/environment.h"

// A view is its query, put in the place of its name before anything is compiled.
namespace lakepipe::planning {

// `used`, if given, gets the names of the views, at any depth. Throws kInvalid for a view that uses itself.
sql::QueryPointer ExpandViews(const Environment& environment, const query::Settings& settings,
                              const sql::QueryPointer& query, std::vector<ObjectName>* used = nullptr);
sql::ChangeRows ExpandViews(const Environment& environment, const query::Settings& settings,
                            const sql::ChangeRows& change);

}  // namespace lakepipe::planning

#pragma once

#include "planning/core/environment.h"
#include "store/flow.h"

// Which output of a flow's query goes into which column, down to the fields of structs. They go by position,
// so a change elsewhere can move them. The checks here keep that from happening unasked, and throw kInvalid.
namespace lakepipe::planning {

struct Route {
  Strings output;  // Its name in lower case, and then those of the fields within.
  Strings column;

  bool is_by_name() const { return output.back() == column.back(); }
  bool is_field() const { return output.size() > 1; }
  auto operator<=>(const Route&) const = default;
};
using Routes = std::vector<Route>;

// In the order of the outputs. None if the query cannot be compiled.
Routes RoutesOf(const Environment& environment, const store::Flow& flow, const iceberg::Table& table);
// Without their fields.
Strings OutputsIn(const Routes& routes);

// An output that is still there goes where it went.
void RequireNoneMoved(const Routes& before, const Routes& after);
// A route that is new is by name.
void RequireNewOnesByName(const Routes& before, const Routes& after);
// What was filled still is.
void RequireNoneEmptied(const Routes& before, const Routes& after);

// Inside a query, structs meet by position, and so do the columns of a UNION or under a list of aliases.
void RequireSamePlaces(const Environment& environment, const store::Flow& flow,
                       const store::Connector& source, const store::Connector& replacement);

}  // namespace lakepipe::planning

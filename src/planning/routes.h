#pragma once

#include "planning/core/environment.h"
#include "store/flow.h"

// Which output of a flow's query goes into which column. Outputs go by position, so a change elsewhere can
// move them; these checks keep that from happening unasked. Each throws kInvalid.
namespace lakepipe::planning {

struct Routes {
  Strings outputs;  // None if the query cannot be compiled.
  Strings columns;
};

Routes RoutesOf(const Environment& environment, const store::Flow& flow, const iceberg::Table& table);

// No column may get another output than it has had, unless that one has its name.
void RequireSameRoutes(const Routes& before, const Routes& after);
// Inside a query, structs meet by position, and so do the columns of a UNION or under a list of aliases.
void RequireSamePlaces(const store::Flow& flow, const store::Connector& source,
                       const store::Connector& replacement);

}  // namespace lakepipe::planning

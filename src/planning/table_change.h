#pragma once

#include "planning/core/environment.h"

// Holds the change of a table or a view against the flows and sinks that use it. It changes nothing.
namespace lakepipe::planning {

// Whether the flow writes the table, or its query reads it.
bool Writes(const store::Flow& flow, const iceberg::Table& table);
bool Reads(const Environment& environment, const store::Flow& flow, const iceberg::Table& table);

// Throws kInUse, naming the flow, if one that can run with `before` could not with `after`, or would put its
// values elsewhere.
void RequireFlowsFollow(const Environment& environment, const iceberg::Table& before,
                        const iceberg::Table& after);

// The same for a view's replacement, which is among the drafts. Gives the flow as it is to be stored.
store::Flow FollowView(const Environment& environment, const store::Flow& flow);

// The sinks of that table, as they are to be stored once it has changed. Those that stay are left out.
std::vector<store::Connector> FollowingSinks(const Environment& environment, const iceberg::Table& before,
                                             const iceberg::Table& after);
std::vector<store::Connector> SinksOf(const Environment& environment, const iceberg::Table& table);

}  // namespace lakepipe::planning

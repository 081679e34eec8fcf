#pragma once

#include "statements/core/invocation.h"
#include "statements/core/request.h"

// CREATE, ALTER, DROP, SHOW and DESC of virtual clusters.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::CreateVirtualCluster& statement);
Result Execute(Invocation& call, const sql::AlterVirtualCluster& statement);
void DropVirtualCluster(Invocation& call, const sql::Drop& drop);
ResolvedTable ShowVirtualClusters(Invocation& call, const sql::Show& show);
ResolvedTable DescribeVirtualCluster(Invocation& call, const sql::Show& show);
// The name of the one that an option gives. Throws kNotFound.
std::string VirtualClusterOption(const Invocation& call, const sql::Option& option);

}  // namespace lakepipe::statements

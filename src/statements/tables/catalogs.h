#pragma once

#include "statements/core/invocation.h"

// CREATE, DROP, SHOW and DESC of REST catalogs.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::CreateCatalog& statement);
void DropCatalog(Invocation& call, const sql::Drop& drop);
ResolvedTable ShowCatalogs(Invocation& call, const sql::Show& show);
ResolvedTable DescribeCatalog(Invocation& call, const sql::Show& show);

}  // namespace lakepipe::statements

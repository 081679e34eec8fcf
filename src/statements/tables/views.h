#pragma once

#include "statements/core/invocation.h"

// CREATE, DROP and SHOW of views.
namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::CreateView& statement);
void DropView(Invocation& call, const sql::Drop& drop);
ResolvedTable ShowViews(Invocation& call, const sql::Show& show);
std::string ViewDefinition(const store::View& view);

}  // namespace lakepipe::statements

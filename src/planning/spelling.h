#pragma once

#include "base/text.h"
#include "store/flow.h"
#include "store/jobs.h"

// What a running flow says of itself, in the words of the statement that made it. So control and flow need
// not tell a pipe from a pipeline.
namespace lakepipe::planning {

// A pipe's body, with secrets masked. It lists `columns` if there are any.
std::string CopyStatement(const store::Flow& pipe, const Strings& columns);
// What each batch's entry in the history starts from.
store::Job JobOf(const store::Flow& flow);
// The statements that get it going again after that failure.
std::string WayOut(const store::Flow& flow, const Error& failure);

}  // namespace lakepipe::planning

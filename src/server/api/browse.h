#pragma once

#include "base/json.h"
#include "base/text.h"
#include "statements/core/invocation.h"
#include "store/objects.h"

// Looking at topics and files, in the shapes of the native API.
namespace lakepipe::server {

// These two take a source's options.
Strings ListTopics(statements::Invocation& call, const store::Options& options);
Json PeekTopic(statements::Invocation& call, const std::string& topic, store::Options options);

// Of the current snapshot, newest first. `table` is written as in SQL.
Json ListFiles(statements::Invocation& call, const std::string& table);

}  // namespace lakepipe::server

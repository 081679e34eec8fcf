#pragma once

#include "commands/invocation.h"

// Looking at topics and files, in the shapes of the native API.
namespace lakepipe::commands {

// These two take a source's options.
Strings ListTopics(Invocation& call, const store::Options& options);
Json PeekTopic(Invocation& call, const std::string& topic, store::Options options);

// Of the current snapshot, newest first. `table` is written as in SQL.
Json ListFiles(Invocation& call, const std::string& table);

}  // namespace lakepipe::commands

#pragma once

#include "statements/core/invocation.h"

// Gives each topic of a mirror its source, sink and pipeline, by the statements that a user would run.
namespace lakepipe::statements {

// Held for every change to a mirror, on whichever node, and taken before the definitions' lock.
Database::Lock LockOf(Context& context, const store::Mirror& mirror);

// Throws for an option that none of its parts would take, and for brokers that do not answer.
void CheckMirror(Invocation& call, const store::Mirror& mirror, const sql::Options& written);

// Looks for new topics, until `deadline` or until it has seen to all. What keeps a topic from being loaded is
// stored with the mirror, and that topic is tried again only if `retries`. Throws only if the state is out of
// reach.
void FollowTopics(Context& context, const store::Mirror& mirror, bool retries, Deadline deadline);

// Runs `work` as the mirror's creator, in a session like the one that created it. It leaves no receipt.
void AsMirror(Context& context, const store::Mirror& mirror, const std::function<void(Invocation&)>& work);

// The names of its parts for that table.
struct MirrorParts {
  MirrorParts(const store::Mirror& mirror, const std::string& table);
  static bool AreOf(const store::Mirror& mirror, const store::Definition& part);

  ObjectName pipeline;
  ObjectName source;
  ObjectName sink;
  std::string comment;  // By which it knows them.
};

}  // namespace lakepipe::statements

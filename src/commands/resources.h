#pragma once

#include "commands/request.h"

namespace lakepipe::commands {

struct Context;

// Definitions and their progress as JSON, in the shapes of the native API. Thread-safe.
class Resources {
 public:
  enum Kind { kPipeline, kPipe, kConnectionTable };

  explicit Resources(Context& context) : context_(context) {}

  // In order of name.
  Strings Ids(Kind kind) const;
  // Leaves out those that have gone.
  Json Describe(Kind kind, const Strings& ids) const;

  // Of a pipeline or a pipe, newest first. These throw kNotFound.
  Json Checkpoints(Kind kind, const std::string& id) const;
  Json Errors(Kind kind, const std::string& id) const;

 private:
  Context& context_;
};

Error NoSuchResource(Resources::Kind kind, const std::string& id);

}  // namespace lakepipe::commands

#pragma once

#include "control/supervisor.h"
#include "planning/core/environment.h"

namespace lakepipe::server {

// Definitions and their progress, in the shapes of the native API. It changes nothing. Thread-safe.
class Resources {
 public:
  enum Kind { kPipeline, kPipe, kConnectionTable };

  Resources(const planning::Environment& environment, control::Supervisor& supervisor)
      : environment_(environment), supervisor_(supervisor) {}

  // In order of name.
  Strings Ids(Kind kind) const;
  // Leaves out those that have gone.
  Json Describe(Kind kind, const Strings& ids) const;
  // Of a pipeline or a pipe, newest first. These throw kNotFound.
  Json Checkpoints(Kind kind, const std::string& id) const;
  Json Errors(Kind kind, const std::string& id) const;

 private:
  std::optional<store::Flow> FindFlow(Kind kind, const std::string& id) const;
  store::Flow RequireFlow(Kind kind, const std::string& id) const;
  Json DescribeFlow(const store::Flow& flow) const;

  const planning::Environment& environment_;
  control::Supervisor& supervisor_;
};

Error NoSuchResource(Resources::Kind kind, const std::string& id);

}  // namespace lakepipe::server

#pragma once

#include <memory>
#include <optional>

#include "base/json.h"
#include "base/text.h"
#include "query/source.h"

namespace lakepipe::commands {

struct Context;
class Sessions;

struct Request {
  std::string sql;
  std::string session_id;  // Without one, the statement has a session of its own.
  std::string user;
};

struct Result {
  std::vector<query::Column> columns;
  std::shared_ptr<const Json> rows;  // An array of arrays, or null if the statement has no result.
  Strings warnings;
};

// Everything that lakepipe does with one data directory, behind every front door. Thread-safe.
class Service {
 public:
  // Locks the directory and starts its pipes. Throws kInUse if another server has it.
  Service(const std::string& data_directory, int64_t memory_limit);
  ~Service();

  // Runs one statement.
  Result Execute(const Request& request);
  // Cancels running statements, and commits every pipe's batch in hand.
  void Shutdown();

 private:
  std::unique_ptr<Context> context_;
  std::unique_ptr<Sessions> sessions_;
};

}  // namespace lakepipe::commands

#pragma once

#include "base/cancellation.h"
#include "base/json.h"
#include "query/compile.h"
#include "query/result_rows.h"

// What goes into the Service, and what comes out.
namespace lakepipe::statements {

struct Request {
  std::string sql;
  std::string session_id;  // Without one, the statement has a session of its own.
  std::string user;
  std::string operation_id;  // With one, a change is made once however often it is sent.
  std::shared_ptr<Cancellation> cancellation;
  // Tables that came with the request, by name.
  std::map<std::string, query::ResolvedTable> attached;
  // From a caller that has built it itself. `sql` then only describes it, for the history and the receipt.
  std::optional<sql::Statement> statement;
};

struct Result {
  std::vector<query::Column> columns;
  std::shared_ptr<const query::ResultRows> rows;  // Null if the statement has no result.
  Strings warnings;
  std::string resource_id;  // Of the definition that was changed.
};

}  // namespace lakepipe::statements

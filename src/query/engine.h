#pragma once

#include <map>

#include "query/source.h"

namespace lakepipe::query {

// The embedded DuckDB, without access to files, the network or extensions. It has no threads: a query runs
// on the thread that asks for it. Thread-safe.
class Engine {
 public:
  // Sorts and joins that exceed the limit spill into `spill_directory`.
  Engine(int64_t memory_limit, const std::string& spill_directory);
  ~Engine();

 private:
  friend class PreparedQuery;
  struct State;
  std::unique_ptr<State> state_;
};

// Why each record was rejected, by its index in the flow's input.
using Rejections = std::map<int32_t, std::string>;

// Planned once and run many times. Not thread-safe.
class PreparedQuery {
 public:
  using Consume = std::function<void(std::shared_ptr<arrow::RecordBatch>)>;

  // `sql` reads sources[i] as lp_scan(i). Results get the schema `output`, whose layout must match.
  // Without one they are computed and thrown away.
  PreparedQuery(Engine& engine, const std::string& sql, std::vector<std::shared_ptr<Source>> sources,
                std::shared_ptr<arrow::Schema> output);
  ~PreparedQuery();

  // A flow passes `rejections`: an error that our own functions can trace to a record is noted there, and
  // the query goes on with NULL. Any other error in the data is thrown as kBadValue.
  void Run(const Consume& consume, Rejections* rejections = nullptr);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lakepipe::query

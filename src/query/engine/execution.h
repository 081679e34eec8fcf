#pragma once

#include <atomic>
#include <exception>
#include <utility>

#include "query/engine.h"
#include "query/engine/duckdb_api.h"

// Private to this folder.
namespace lakepipe::query {

// Owns an object that DuckDB destroys through its address.
template <typename T, void (*Destroy)(T*)>
class Owned {
 public:
  Owned() = default;
  explicit Owned(T object) : object_(object) {}
  Owned(Owned&& other) noexcept : object_(std::exchange(other.object_, {})) {}
  ~Owned() { Destroy(&object_); }

  T get() const { return object_; }
  T* address() { return &object_; }

 private:
  T object_{};
};

using LogicalType = Owned<duckdb_logical_type, duckdb_destroy_logical_type>;
using DataChunk = Owned<duckdb_data_chunk, duckdb_destroy_data_chunk>;

// What DuckDB's callbacks need to know of the query that this thread is running.
struct Execution {
  enum Planning { kDone, kWithSmallConstants, kWithAnyConstants };

  duckdb_connection connection = nullptr;
  const std::vector<std::shared_ptr<Source>>* sources = nullptr;
  Rejections* rejections = nullptr;

  int64_t start_micros = 0;
  // Exceptions must not cross DuckDB, so a callback leaves its own here.
  std::exception_ptr failure;
  std::atomic<bool> is_interrupted = false;  // Set from any thread.
  int64_t held_bytes = 0;                    // Of the working memory.
  int64_t scratch_bytes = 0;                 // Among them: for the value that a function is computing.
  bool is_in_callback = false;
  Planning planning = kDone;
  bool met_large_constant = false;
};
Execution& CurrentExecution();
// Null if this thread runs no query.
Execution* FindExecution();
// Ends what RequireMemory() has counted.
void ReleaseScratch(Execution& execution);
// For when DuckDB has met its own limit.
std::exception_ptr PoolShortage(const Execution& execution);

// While it lives, `new` is not refused: a source or a consumer may not survive that.
class CallbackScope {
 public:
  CallbackScope() { CurrentExecution().is_in_callback = true; }
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;
  ~CallbackScope() { CurrentExecution().is_in_callback = false; }
};

LogicalType ToLogicalType(const Type& type);
void Check(duckdb_error_data error);
void RegisterScan(duckdb_connection connection);
void RegisterNativeFunctions(duckdb_connection connection);

}  // namespace lakepipe::query

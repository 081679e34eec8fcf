#pragma once

#include <cstdint>

#include "base/error.h"

// Bounds what all queries hold at once: their plans, tables, values and results. DuckDB's own limit covers
// only what it can spill. There is one bound for the process. Thread-safe.
namespace lakepipe::query {

void SetWorkingMemory(int64_t limit);

// The query would not fit even if it ran alone. Its code is kOutOfMemory, like that of a passing shortage.
class TooLargeForMemory : public Error {
 public:
  explicit TooLargeForMemory(Error error) : Error(std::move(error)) {}
};

// Throws kOutOfMemory unless the query that this thread runs has room for that much more. It counts until the
// next call, or until the native function that asks has given its values.
void RequireMemory(size_t bytes);

// Counts memory that a query holds outside DuckDB, for as long as it lives. Not thread-safe.
class MemoryCharge {
 public:
  MemoryCharge() = default;
  explicit MemoryCharge(size_t bytes) { Add(bytes); }
  MemoryCharge(const MemoryCharge&) = delete;
  MemoryCharge& operator=(const MemoryCharge&) = delete;
  ~MemoryCharge();

  // Throws kOutOfMemory.
  void Add(size_t bytes);

 private:
  int64_t bytes_ = 0;
};

}  // namespace lakepipe::query

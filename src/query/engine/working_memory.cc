#include "query/working_memory.h"

#include <cstdlib>

#include "base/limits.h"
#include "query/engine/execution.h"

namespace lakepipe::query {
namespace {

// A small statement, or a flow's usual run, goes on whatever the others hold.
constexpr int64_t kStatementAllowance = 4 * limits::kMiB;
constexpr int64_t kFlowAllowanceDivisor = 16;
// Statements cannot take this part, which comes on top of the limit.
constexpr int64_t kFlowReserveDivisor = 4;
// DuckDB computes constants while it plans, and holds each several times, at 64 bytes for an array's element.
constexpr int64_t kLargestConstant = 256 * int64_t{1024};
// Clean-up must not fail, and asks for less.
constexpr int64_t kSmallestRefused = 1024;

std::atomic<int64_t> working_limit = INT64_MAX / 2;
std::atomic<int64_t> working_bytes = 0;

// `held` is what the asker has already.
std::exception_ptr Shortage(int64_t held, int64_t wanted, bool is_flow) {
  const int64_t limit = working_limit;
  const int64_t allowance = is_flow ? limit / kFlowAllowanceDivisor : kStatementAllowance;
  const int64_t reserve = is_flow ? limit / kFlowReserveDivisor : 0;
  const bool has_room = held + wanted <= allowance || working_bytes + wanted <= limit + reserve;
  if (has_room && held + wanted <= limit) return nullptr;
  if (held + wanted > limit - kStatementAllowance) {
    return std::make_exception_ptr(TooLargeForMemory(
        Error(kOutOfMemory, "the query needs more than {} MiB at once", limit / limits::kMiB)
            .Hint("Narrow it, or raise --memory-limit")));
  }
  return std::make_exception_ptr(Error(kOutOfMemory, "the query needs more memory than is free now")
                                     .Hint("Try again when fewer run, narrow it, or raise --memory-limit"));
}

// Notes in `execution` why not.
bool MayTake(Execution& execution, int64_t wanted) {
  if (execution.is_interrupted) return false;
  if (execution.planning == Execution::kWithSmallConstants && wanted > kLargestConstant) {
    execution.met_large_constant = true;
    return false;
  }
  const std::exception_ptr shortage = Shortage(execution.held_bytes, wanted, execution.rejections != nullptr);
  if (shortage) execution.failure = shortage;
  return !shortage;
}

void Count(int64_t bytes) {
  working_bytes.fetch_add(bytes, std::memory_order_relaxed);
  if (Execution* execution = FindExecution()) execution->held_bytes += bytes;
}

// DuckDB throws when it gets no memory. That also ends its loops that never look for an interrupt.
bool MayAllocate(int64_t bytes) {
  Execution* execution = FindExecution();
  return execution == nullptr || bytes < kSmallestRefused || std::uncaught_exceptions() > 0 ||
         MayTake(*execution, bytes);
}

// What DuckDB gets by `new` is not counted, since a `delete` does not say how much it frees. A large block
// must still have room, beside the smaller ones that it has outgrown.
[[maybe_unused]] bool MayTakeUncounted(size_t bytes) {
  constexpr size_t kSmallestChecked = 4 * limits::kMiB;
  if (bytes < kSmallestChecked) return true;
  const Execution* execution = FindExecution();
  if (execution == nullptr || execution->is_in_callback) return true;
  // A constant array is such a block, with more for each element, and planning copies it.
  const size_t halves = execution->planning == Execution::kDone ? 3 : 12;
  return MayAllocate(static_cast<int64_t>(std::min<size_t>(bytes, INT64_MAX / 16) / 2 * halves));
}

}  // namespace

void SetWorkingMemory(int64_t limit) { working_limit = limit; }

std::exception_ptr PoolShortage(const Execution& execution) {
  const Error error = Error(kOutOfMemory, "the query needs more memory than it may use")
                          .Hint("Narrow it, or raise --memory-limit");
  const bool is_alone = working_bytes - execution.held_bytes <= working_limit / kFlowAllowanceDivisor;
  return is_alone ? std::make_exception_ptr(TooLargeForMemory(error)) : std::make_exception_ptr(error);
}

void ReleaseScratch(Execution& execution) {
  if (execution.scratch_bytes > 0) Count(-std::exchange(execution.scratch_bytes, 0));
}

void RequireMemory(size_t bytes) {
  Execution* execution = FindExecution();
  if (execution == nullptr || bytes < kSmallestRefused) return;
  ReleaseScratch(*execution);
  if (MayTake(*execution, static_cast<int64_t>(bytes)))
    return Count(execution->scratch_bytes = static_cast<int64_t>(bytes));
  if (execution->failure) std::rethrow_exception(execution->failure);
  throw Error(kOutOfMemory, "the value is not computed now");
}

void MemoryCharge::Add(size_t bytes) {
  const auto wanted = static_cast<int64_t>(bytes);
  const Execution* execution = FindExecution();
  const bool is_flow = execution != nullptr && execution->rejections != nullptr;
  if (const auto shortage = Shortage(execution != nullptr ? execution->held_bytes : bytes_, wanted, is_flow))
    std::rethrow_exception(shortage);
  Count(wanted);
  bytes_ += wanted;
}

MemoryCharge::~MemoryCharge() { Count(-bytes_); }

}  // namespace lakepipe::query

// The dynamic linker puts these in the place of the library's own, since its C interface takes no allocator.
namespace duckdb {

uint8_t* Allocator::DefaultAllocate(PrivateAllocatorData* data, idx_t size) {
  return DefaultReallocate(data, nullptr, 0, size);
}

uint8_t* Allocator::DefaultReallocate(PrivateAllocatorData*, uint8_t* memory, idx_t old_size, idx_t size) {
  const auto growth = static_cast<int64_t>(size - old_size);
  void* moved = lakepipe::query::MayAllocate(growth) ? std::realloc(memory, size) : nullptr;
  if (moved != nullptr) lakepipe::query::Count(growth);
  return static_cast<uint8_t*>(moved);
}

void Allocator::DefaultFree(PrivateAllocatorData*, uint8_t* memory, idx_t size) {
  std::free(memory);
  lakepipe::query::Count(-static_cast<int64_t>(size));
}

}  // namespace duckdb

// A sanitizer has its own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
// NOLINTBEGIN(misc-new-delete-overloads): the usual `delete` frees what malloc gave.
[[gnu::noinline]] void* operator new(size_t bytes) {
  void* memory = lakepipe::query::MayTakeUncounted(bytes) ? std::malloc(bytes) : nullptr;
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

[[gnu::noinline]] void* operator new[](size_t bytes) { return operator new(bytes); }
// NOLINTEND(misc-new-delete-overloads)
#endif

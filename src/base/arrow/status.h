#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include "base/error.h"

// Turns Arrow's statuses into our one exception type.
namespace lakepipe {

inline void Check(const arrow::Status& status) {
  if (status.ok()) [[likely]] {
    return;
  }
  const ErrorCode code = status.IsIOError()         ? kStorage
                         : status.IsCapacityError() ? kLimitExceeded
                                                    : kInternal;
  throw Error(code, "{}", status.ToString());
}

template <typename T>
T Unwrap(arrow::Result<T> result) {
  Check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace lakepipe

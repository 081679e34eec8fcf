#pragma once

#include <cstdint>
#include <utility>

// Where a commit stands among its table's. It is compared, and never counted with.
namespace lakepipe::iceberg {

enum class SequenceNumber : int64_t {
  kNone = 0,  // Before the first commit.
  kLast = INT64_MAX,
};

constexpr SequenceNumber Next(SequenceNumber number) {
  return SequenceNumber{std::to_underlying(number) + 1};
}

}  // namespace lakepipe::iceberg

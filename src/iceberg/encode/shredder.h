#pragma once

#include <arrow/type_fwd.h>

#include <deque>
#include <functional>
#include <span>
#include <vector>

namespace lakepipe::iceberg {

// Some rows of one Parquet column. Each value has a slot, and so has each null and each empty list above it.
struct Slots {
  static constexpr uint16_t kPresent = UINT16_MAX;

  std::vector<uint16_t> definitions;  // kPresent in place of the highest level.
  std::vector<uint16_t> repetitions;  // None outside lists.
  // Of the slots that are present: which they are, and where their values are in the array.
  std::vector<int32_t> places;
  std::vector<int32_t> indexes;
};

// Takes a nested column apart into Parquet's levels, and copies no value. Not thread-safe.
class Shredder {
 public:
  using TakeLeaf = std::function<void(const arrow::ArrayData& values, const Slots& slots)>;

  // Calls `take` for each leaf in turn. Row i is `values[picks[rows[i]]]`, or without picks
  // `values[rows[i]]`. Throws kBadValue for a null in a required field.
  void Shred(const arrow::Field& field, const arrow::ArrayData& values, const int32_t* picks,
             std::span<const int32_t> rows, const TakeLeaf& take);

 private:
  struct Levels {
    uint16_t definition = 0;
    uint16_t repetition = 0;
  };

  void Visit(const arrow::Field& field, const arrow::ArrayData& values, size_t depth, Levels levels,
             const TakeLeaf& take);

  std::deque<Slots> slots_{1};  // By depth.
};

}  // namespace lakepipe::iceberg

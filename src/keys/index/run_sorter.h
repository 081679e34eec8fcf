#pragma once

#include "keys/index/run.h"

namespace lakepipe::keys {

// Makes sorted runs of entries that come in any order. Those with equal hashes keep theirs. Not thread-safe.
class RunSorter {
 public:
  RunSorter(size_t width, Spill spill) : width_(width), spill_(std::move(spill)) {}

  // An entry is `head`, which starts with its hash, and then `tail`, filled up with zeros.
  template <typename Head>
  void Add(const Head& head, std::string_view tail = {}) {
    if (std::ssize(unsorted_) >= spill_.after_bytes) SpillRun();
    unsorted_.append(reinterpret_cast<const char*>(&head), sizeof head).append(tail);
    unsorted_.append(width_ - sizeof head - tail.size(), '\0');
  }

  int64_t memory_bytes() const { return std::ssize(unsorted_); }
  std::vector<RunPointer> Finish();

 private:
  RunPointer Sorted(const Spill& spill);
  void SpillRun();

  size_t width_;
  Spill spill_;
  std::string unsorted_;
  std::vector<RunPointer> runs_;
};

}  // namespace lakepipe::keys

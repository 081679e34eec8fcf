#pragma once

#include <string>

#include "base/json.h"
#include "query/working_memory.h"

namespace lakepipe::query {

// A result, as the text of a JSON array of arrays. A document would take ten times the memory.
class ResultRows {
 public:
  ResultRows() = default;
  explicit ResultRows(const Json& rows);

  // The text of one row. Throws kLimitExceeded or kOutOfMemory.
  void Add(std::string_view text);

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const std::string& text() const { return text_; }
  Json Parse() const;

 private:
  std::string text_ = "[]";
  size_t size_ = 0;
  MemoryCharge memory_;
};

}  // namespace lakepipe::query

#pragma once

#include <string>
#include <vector>

namespace arrow {
class Array;
}

// What Debezium sends in place of a large value that has not changed, in each of its forms.
namespace lakepipe::formats {

class Placeholder {
 public:
  explicit Placeholder(const std::string& text);

  // The rows that hold it.
  std::vector<int32_t> FindIn(const arrow::Array& column) const;

 private:
  bool IsText(std::string_view value) const;
  bool IsList(const arrow::Array& elements, int64_t begin, int64_t count) const;

  std::vector<std::string> forms_;  // The text itself comes first.
};

}  // namespace lakepipe::formats

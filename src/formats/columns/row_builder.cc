#include "formats/columns/row_builder.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>

#include <set>

#include "base/text.h"

namespace lakepipe::formats {
namespace {

std::vector<int> UsedColumns(const MessageFormat& format, const std::vector<int>& wanted) {
  std::set<int> used(wanted.begin(), wanted.end());
  used.insert(format.required.begin(), format.required.end());
  return {used.begin(), used.end()};
}

ValueType Project(const ValueType& all, const std::vector<int>& columns) {
  ValueType some{ValueType::kStruct};
  for (const int column : columns) {
    some.children.push_back(all.children[column]);
    some.names.push_back(all.names[column]);
  }
  return some;
}

}  // namespace

bool Problem::In(std::string_view field) {
  path.insert(0, "." + Excerpt(field));
  return false;
}

bool Problem::At(int64_t index) {
  path.insert(0, fmt::format("[{}]", index));
  return false;
}

RowBuilder::RowBuilder(const MessageFormat& format, const std::vector<int>& wanted)
    : column_count_(format.columns.children.size()),
      as_struct_(format.as_struct),
      used_(UsedColumns(format, wanted)),
      root_(as_struct_ && !used_.empty() ? format.columns.children[0] : Project(format.columns, used_)) {
  for (const int column : format.required)
    required_.push_back(std::ranges::find(used_, column) - used_.begin());
}

bool RowBuilder::HasRequired() {
  for (const size_t column : required_) {
    if (root_.child(column).IsLastNull())
      return problem_.Set("it is NOT NULL, and the message has no value for it") ||
             problem_.In(root_.type().names[column]);
  }
  return true;
}

void RowBuilder::Reject(int32_t row) {
  root_.Truncate(row);
  strays_.erase(row);
  root_.AddNull();
  const std::string_view path =
      std::string_view(problem_.path).substr(problem_.path.starts_with('.') ? 1 : 0);
  problems_[row] = path.empty() ? problem_.what : fmt::format("field {}: {}", path, problem_.what);
}

DecodedRows RowBuilder::Finish() {
  DecodedRows rows{arrow::ArrayVector(column_count_), std::exchange(problems_, {}), unfamiliar_,
                   std::exchange(strays_, {})};
  const auto all = root_.Finish();
  for (size_t i = 0; i < used_.size(); ++i)
    rows.columns[used_[i]] = as_struct_ ? all : arrow::MakeArray(all->data()->child_data[i]);
  return rows;
}

std::string ExplainStray(const Strings& fields, const ValueType& columns) {
  constexpr size_t kListBytes = 200;
  return fmt::format("none of the message's fields ({}) is a column ({}), so its row would be empty",
                     Excerpt(Join(fields), kListBytes), Excerpt(Join(columns.names), kListBytes));
}

}  // namespace lakepipe::formats

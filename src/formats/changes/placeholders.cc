#include "formats/changes/placeholders.h"

#include <arrow/array.h>

#include <algorithm>

#include "base/text.h"

namespace lakepipe::formats {
namespace {

// In an array of UUIDs: the one that Java derives from the usual placeholder.
constexpr std::string_view kPlaceholderUuid = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";

}  // namespace

// As text; in a JSON column; as an hstore; and as bytes that no schema has explained.
Placeholder::Placeholder(const std::string& text)
    : forms_{text, JsonQuote(text), "{" + JsonQuote(text) + ":" + JsonQuote(text) + "}", Base64(text)} {}

bool Placeholder::IsText(std::string_view value) const {
  return value.size() >= forms_[0].size() && std::ranges::contains(forms_, value);
}

bool Placeholder::IsList(const arrow::Array& elements, int64_t begin, int64_t count) const {
  if (arrow::is_binary_like(elements.type_id())) {
    if (count != 1) return false;
    const std::string_view value = static_cast<const arrow::BinaryArray&>(elements).GetView(begin);
    return IsText(value) || value == kPlaceholderUuid;
  }
  // Numbers and dates: one for each byte.
  const auto has_bytes = [&](const auto* numbers) {
    return std::ranges::equal(std::span(numbers + begin, count), forms_[0]);
  };
  if (elements.type_id() == arrow::Type::INT64) return has_bytes(elements.data()->GetValues<int64_t>(1));
  return (elements.type_id() == arrow::Type::INT32 || elements.type_id() == arrow::Type::DATE32) &&
         has_bytes(elements.data()->GetValues<int32_t>(1));
}

std::vector<int32_t> Placeholder::FindIn(const arrow::Array& column) const {
  std::vector<int32_t> rows;
  if (arrow::is_binary_like(column.type_id())) {
    const auto& texts = static_cast<const arrow::BinaryArray&>(column);
    for (int32_t row = 0; row < texts.length(); ++row) {
      if (IsText(texts.GetView(row))) rows.push_back(row);
    }
  } else if (column.type_id() == arrow::Type::LIST || column.type_id() == arrow::Type::MAP) {
    const auto& lists = static_cast<const arrow::ListArray&>(column);
    const auto elements = column.type_id() == arrow::Type::MAP
                              ? static_cast<const arrow::MapArray&>(column).keys()
                              : lists.values();
    for (int32_t row = 0; row < lists.length(); ++row) {
      if (lists.value_length(row) > 0 && IsList(*elements, lists.value_offset(row), lists.value_length(row)))
        rows.push_back(row);
    }
  }
  return rows;
}

}  // namespace lakepipe::formats

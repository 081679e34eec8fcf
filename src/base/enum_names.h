#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/text.h"

// The words by which an enum's values are written, whatever their order.
namespace lakepipe {

template <typename Enum, size_t Count>
class EnumNames {
 public:
  using Entry = std::pair<Enum, std::string_view>;

  constexpr explicit EnumNames(const std::array<Entry, Count>& entries) : entries_(entries) {}

  // Throws kInternal for a value that has no name.
  std::string_view Of(Enum value) const {
    const auto entry = std::ranges::find(entries_, value, &Entry::first);
    if (entry == entries_.end())
      throw Error(kInternal, "the value {} has no name", std::to_underlying(value));
    return entry->second;
  }

  std::optional<Enum> Find(std::string_view name) const {
    const auto entry = std::ranges::find(entries_, name, &Entry::second);
    return entry == entries_.end() ? std::nullopt : std::optional(entry->first);
  }

  Strings All() const {
    Strings names;
    for (const auto& [value, name] : entries_) names.emplace_back(name);
    return names;
  }

 private:
  std::array<Entry, Count> entries_;
};

template <typename Enum, size_t Count>
constexpr EnumNames<Enum, Count> NamesOf(const std::pair<Enum, std::string_view> (&entries)[Count]) {
  return EnumNames<Enum, Count>(std::to_array(entries));
}

}  // namespace lakepipe

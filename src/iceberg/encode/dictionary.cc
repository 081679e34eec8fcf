#include "iceberg/encode/dictionary.h"

namespace lakepipe::iceberg {

void Dictionary::Place(int code) {
  const Entry& entry = entries_[code];
  size_t at = PlaceOf({entry.first, entry.second, entry.size});
  while (slots_[at] != 0) at = (at + 1) & (slots_.size() - 1);
  slots_[at] = static_cast<uint16_t>(code + 1);
}

int Dictionary::Add(const Key& key, std::string_view value) {
  // Nearly every search then ends at its first slot.
  constexpr size_t kSlotsPerEntry = 8;
  AppendPlain(value, has_lengths_, page_);
  entries_.push_back({key.first, key.second, key.size, static_cast<uint32_t>(page_.size() - value.size())});
  if (entries_.size() * kSlotsPerEntry > slots_.size()) {
    slots_.assign(size_t{1} << (64 - --shift_), 0);
    for (int code = 0; code < size() - 1; ++code) Place(code);
  }
  Place(size() - 1);
  return size() - 1;
}

}  // namespace lakepipe::iceberg

#include "keys/change_set.h"

#include <algorithm>
#include <ranges>

namespace lakepipe::keys {

void ChangeSet::Merge(ChangeSet other) {
  for (Part& part : other.parts) {
    part.first_file += files.size();
    part.first_partial += partials.size();
    part.first_new_key += new_keys.size();
    parts.push_back(std::move(part));
  }
  std::ranges::move(other.files, std::back_inserter(files));
  std::ranges::move(other.partials, std::back_inserter(partials));
  std::ranges::move(other.new_keys, std::back_inserter(new_keys));
  std::ranges::move(other.unkeyed_letters, std::back_inserter(unkeyed_letters));
  truncated_at = std::max(truncated_at, other.truncated_at);
  memory_bytes += other.memory_bytes;
}

ChangesByKey::ChangesByKey(std::vector<ChangeSet::Part> parts, size_t stamp_bytes)
    : parts_(std::move(parts)),
      stamp_bytes_(stamp_bytes),
      cursor_(parts_ | std::views::transform(&ChangeSet::Part::run) | std::ranges::to<std::vector>()) {}

std::span<const StampedChange> ChangesByKey::Next() {
  changes_.clear();
  stamps_.clear();
  for (; !cursor_.done() && (changes_.empty() || cursor_.hash() == changes_[0].key); cursor_.Next()) {
    Change change;
    std::memcpy(&change, cursor_.entry(), sizeof change);
    const ChangeSet::Part& part = parts_[cursor_.run()];
    if (change.kind == Change::kRow) change.place.file += part.first_file;
    if (change.kind == Change::kPartial) change.place.file += part.first_partial;
    if (change.kind == Change::kDeparture) change.place.file += part.first_new_key;
    changes_.push_back({change});
    stamps_.append(cursor_.entry() + sizeof change, stamp_bytes_);
  }
  for (size_t i = 0; i < changes_.size(); ++i)
    changes_[i].stamp = {stamps_.data() + i * stamp_bytes_, stamp_bytes_};
  const auto order = [](const Change& change) { return change.origin.order(); };
  if (!std::ranges::is_sorted(changes_, {}, order)) std::ranges::stable_sort(changes_, {}, order);
  return changes_;
}

}  // namespace lakepipe::keys

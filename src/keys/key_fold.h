#pragma once

#include "keys/change_set.h"

namespace lakepipe::keys {

// The rules by which changes replace a key's row, applied to one key, oldest change first. It points into
// what it is given.
class KeyFold {
 public:
  enum class Effect { kDropped, kInserted, kUpdated, kDeleted, kNone };

  // `remembered` is the stamp at which the key was deleted, if the table lacks it. The table counts as empty
  // if the changes have `truncated_at`.
  KeyFold(const TableKey& key, std::span<const KeyIndex::Found> stored, std::string_view remembered,
          std::optional<int64_t> truncated_at = {})
      : keeps_first_(key.keeps_first), truncated_at_(truncated_at), newest_(remembered) {
    if (stored.empty()) return;
    stored_ = &*std::ranges::max_element(stored, {}, &KeyIndex::Found::stamp);
    newest_ = stored_->stamp;
  }

  // The row is one of these two, or there is none.
  const KeyIndex::Found* stored() const { return stored_; }
  const StampedChange* winner() const { return winner_; }
  bool has_row() const { return stored_ != nullptr || winner_ != nullptr; }
  // What a change has to reach.
  std::string_view newest() const { return newest_; }

  // Whether the table is emptied before this offset, for the first time that it is asked.
  bool PassesTruncate(int64_t offset) {
    return truncated_at_ && offset > *truncated_at_ && std::exchange(truncated_at_, {});
  }

  bool Admits(const StampedChange& change) const {
    if (keeps_first_) return !has_row();
    // A delete that does not say when it happened has happened now.
    return change.stamp >= newest_ || (change.deletes() && IsNullStamp(change.stamp));
  }

  Effect Apply(const StampedChange& change) {
    if (!Admits(change)) return Effect::kDropped;
    const bool had_row = has_row();
    stored_ = nullptr;
    winner_ = change.deletes() ? nullptr : &change;
    newest_ = std::max(newest_, change.stamp);
    if (change.deletes()) return had_row ? Effect::kDeleted : Effect::kNone;
    return had_row ? Effect::kUpdated : Effect::kInserted;
  }

  Effect Truncate() {
    const bool had_row = has_row();
    stored_ = nullptr;
    winner_ = nullptr;
    newest_ = {};
    return had_row ? Effect::kDeleted : Effect::kNone;
  }

 private:
  bool keeps_first_;
  std::optional<int64_t> truncated_at_;
  const KeyIndex::Found* stored_ = nullptr;
  const StampedChange* winner_ = nullptr;
  std::string_view newest_;
};

}  // namespace lakepipe::keys

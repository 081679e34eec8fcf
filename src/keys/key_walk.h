#pragma once

#include "keys/key_cache.h"
#include "keys/key_fold.h"

namespace lakepipe::keys {

// A batch's changes beside one version of their table.
struct Meeting {
  const iceberg::Table& target;  // What the rows were written for.
  const TableKey& key;
  const ChangeSet& changes;
  std::vector<ChangeSet::Part> parts;  // Its own, and those of the letters that are open.
  TableIndex& index;
};

// Goes through them key by key, and looks a key up when it is asked to. Not thread-safe.
class KeyWalk {
 public:
  explicit KeyWalk(const Meeting& meeting)
      : meeting_(meeting),
        changes_(meeting.parts, meeting.key.stamp_bytes()),
        rows_(meeting.index.rows),
        deleted_(meeting.index.deleted) {}

  // False at the end.
  bool Next() { return !(current_ = changes_.Next()).empty(); }
  std::span<const StampedChange> changes() const { return current_; }

  // At most once for each key. It fills in the two below.
  KeyFold Begin() {
    const Hash& key = current_[0].key;
    const bool is_emptied = meeting_.changes.truncated_at.has_value();
    stored_ = is_emptied ? std::span<const KeyIndex::Found>() : rows_.Find(key);
    remembered_ = stored_.empty() && meeting_.key.sequence && !is_emptied ? deleted_.StampOf(key) : "";
    return {meeting_.key, stored_, remembered_, meeting_.changes.truncated_at};
  }
  std::span<const KeyIndex::Found> stored() const { return stored_; }
  std::string_view remembered() const { return remembered_; }

 private:
  const Meeting& meeting_;
  ChangesByKey changes_;
  KeyIndex::Lookup rows_;
  DeletedKeys::Lookup deleted_;
  std::span<const StampedChange> current_;
  std::span<const KeyIndex::Found> stored_;
  std::string_view remembered_;
};

}  // namespace lakepipe::keys

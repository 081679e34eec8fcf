#pragma once

#include <algorithm>
#include <bit>
#include <set>

#include "keys/index/key_index.h"

// What a batch asks of a keyed table, before anybody has looked at what the table holds.
namespace lakepipe::keys {

// The record that a change came in.
struct Origin {
  Hash message_key;  // Not set if it has none.
  // Orders the changes of different partitions. It never falls within one.
  int64_t time_ms = 0;
  int64_t offset = 0;
  int32_t partition = 0;

  auto order() const { return std::tuple(time_ms, partition, offset); }
};

// It is an entry of a run, where its stamp follows it.
struct Change {
  enum Kind : int32_t {
    kRow,        // At `place` in the set's files.
    kUnwritten,  // A row that another of the set beats.
    kPartial,    // `place.file` is its index among the partial rows.
    kDelete,
    kDeparture,  // A delete whose row goes to another key. `place.file` is its index among the new keys.
    kLetter,     // A rejected record, which a later change of its key supersedes.
  };

  Hash key;
  Origin origin;
  Place place;
  Kind kind = kRow;

  bool deletes() const { return kind == kDelete || kind == kDeparture; }

  // Without a key, its message's key has to lead to one.
  static Change Letter(const Hash& key, const Origin& origin, int64_t rejected_at) {
    return {key, origin, std::bit_cast<Place>(rejected_at), kLetter};
  }
  int64_t rejected_at() const { return std::bit_cast<int64_t>(place); }
};

// A row with values that were not sent, because they have not changed.
struct PartialRow {
  std::shared_ptr<arrow::RecordBatch> batch;
  int64_t row = 0;
  std::vector<int> unsent;    // Columns of the batch.
  Hash former_key;            // Set if it has just come from another key.
  bool has_no_nulls = false;  // Among the unsent columns, since only large values are left out.
};

struct ChangeSet {
  // The indexes in a run's changes count from these.
  struct Part {
    RunPointer run;
    uint32_t first_file = 0;
    uint32_t first_partial = 0;
    uint32_t first_new_key = 0;
  };

  std::vector<iceberg::DataFile> files;
  std::vector<Part> parts;
  std::vector<PartialRow> partials;
  std::vector<Hash> new_keys;
  std::vector<Change> unkeyed_letters;
  // By partition and offset: records that may be older than the table's rows, and so must replace none.
  std::set<std::pair<int32_t, int64_t>> unordered;
  bool follows_deletes = false;  // Then they must not insert one either.
  // The last offset that empties the table. All changes must then be of one partition.
  std::optional<int64_t> truncated_at;
  int64_t memory_bytes = 0;

  void Merge(ChangeSet other);
};

struct StampedChange : Change {
  std::string_view stamp;
};

// Gives a set's changes key by key, in the order of the hashes. Not thread-safe.
class ChangesByKey {
 public:
  ChangesByKey(std::vector<ChangeSet::Part> parts, size_t stamp_bytes);

  // Oldest first, and with indexes into the whole set. None at the end. They are good until the next call.
  std::span<const StampedChange> Next();

 private:
  std::vector<ChangeSet::Part> parts_;
  size_t stamp_bytes_;
  MergingCursor cursor_;
  std::vector<StampedChange> changes_;
  std::string stamps_;
};

}  // namespace lakepipe::keys

#pragma once

#include "audit/audit.h"
#include "flow/batch/transformer.h"
#include "keys/change_set.h"
#include "keys/index/run_sorter.h"

namespace lakepipe::audit {

// The deep audit of a keyed table: it compares each key with its last change. Not thread-safe.
class KeyComparison {
 public:
  KeyComparison(Audit& audit, keys::TableKey key, const keys::Spill& spill);

  // `columns` are those that are compared, and the same in each call that has rows.
  void Expect(flow::Records records, const flow::Transformer::Outcome& outcome,
              const std::vector<int>& columns);
  // `is_whole` says that every record which the flow has loaded was read again.
  void Report(const std::vector<int>& columns, bool is_whole, bool reads_tables);

 private:
  // A change that leaves columns unsent is compared without them.
  static constexpr size_t kMostViews = 8;

  // An entry of a run, where its stamp follows it.
  struct StoredRow {
    keys::Hash key;
    std::array<uint64_t, kMostViews> hashes{};
  };
  struct Differences {
    int64_t count = 0;
    int64_t first_offset = 0;
  };

  size_t ViewWithout(const std::vector<int>& unsent);
  std::vector<int> ColumnsOf(size_t view, std::vector<int> columns) const;
  std::vector<keys::RunPointer> ReadTable(const std::vector<int>& columns) const;
  void Compare(std::span<const keys::StampedChange> changes, std::span<const StoredRow> rows,
               std::string_view newest, bool is_whole);

  Audit& audit_;
  keys::TableKey key_;
  keys::Spill spill_;
  keys::RunSorter changes_;
  std::optional<int64_t> truncated_at_;
  std::vector<std::vector<int>> views_ = {{}};                    // The columns that each leaves out.
  std::map<std::pair<int32_t, std::string>, Differences> found_;  // By partition and status.
  int64_t unordered_ = 0;
};

}  // namespace lakepipe::audit

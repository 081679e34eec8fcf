#include "audit/key_comparison.h"

#include <arrow/record_batch.h>

#include <numeric>

#include "audit/row_hashes.h"
#include "base/cancellation.h"
#include "flow/position/position_format.h"
#include "iceberg/read/table_reader.h"
#include "keys/key_fold.h"

namespace lakepipe::audit {
namespace {

using keys::Change;

constexpr int64_t kRowsPerCompare = 4096;
const std::map<std::string, const char*> kDifferences = {{"ROWS_MISSING", "have no row"},
                                                         {"ROWS_DIFFER", "have a row with other values"},
                                                         {"ROWS_UNDELETED", "still have a row"}};

// No message's key is needed here, so a change has its row's hash and its view in that place.
keys::Origin OriginOf(const kafka::Record& record, uint64_t hash = 0, size_t view = 0) {
  return {{hash, view}, 0, record.offset, record.partition};
}

}  // namespace

KeyComparison::KeyComparison(Audit& audit, keys::TableKey key, const keys::Spill& spill)
    : audit_(audit),
      key_(std::move(key)),
      spill_(spill),
      changes_(sizeof(Change) + key_.stamp_bytes(), spill) {}

// The last view leaves all columns out.
size_t KeyComparison::ViewWithout(const std::vector<int>& unsent) {
  const size_t view = std::ranges::find(views_, unsent) - views_.begin();
  if (view == views_.size() && view < kMostViews - 1) views_.push_back(unsent);
  return view;
}

std::vector<int> KeyComparison::ColumnsOf(size_t view, std::vector<int> columns) const {
  std::erase_if(columns, [&](int column) {
    return view == views_.size() || std::ranges::contains(views_[view], column);
  });
  return columns;
}

void KeyComparison::Expect(flow::Records records, const flow::Transformer::Outcome& outcome,
                           const std::vector<int>& columns) {
  for (const int32_t record : outcome.changes.truncates) truncated_at_ = records[record].offset;
  for (const auto& removal : outcome.changes.removals)
    changes_.Add(Change{removal.key, OriginOf(records[removal.record]), {}, Change::kDelete}, removal.stamp);
  auto record = outcome.records_of_rows.begin();
  for (const auto& rows : outcome.Rows()) {
    const keys::RowKeys keys = key_.Read(*rows);
    std::map<size_t, std::vector<uint64_t>> hashes;
    for (int64_t row = 0; row < rows->num_rows(); ++row, ++record) {
      const auto unsent = outcome.changes.unsent.find(*record);
      const size_t view = unsent == outcome.changes.unsent.end() ? 0 : ViewWithout(unsent->second.columns);
      if (!hashes.contains(view)) hashes[view] = HashRows({rows}, ColumnsOf(view, columns));
      changes_.Add(Change{keys.hashes[row], OriginOf(records[*record], hashes[view][row], view)},
                   keys.stamp(row));
    }
  }
}

std::vector<keys::RunPointer> KeyComparison::ReadTable(const std::vector<int>& columns) const {
  keys::RunSorter sorter(sizeof(StoredRow) + key_.stamp_bytes(), spill_);
  iceberg::TableReader reader(audit_.table, audit_.files, audit_.table.metadata->schema(), kRowsPerCompare);
  while (const auto batch = reader.Next()) {
    const keys::RowKeys keys = key_.Read(*batch);
    std::vector<StoredRow> rows(batch->num_rows());
    for (size_t view = 0; view < views_.size(); ++view) {
      for (size_t row = 0; const uint64_t hash : HashRows({batch}, ColumnsOf(view, columns)))
        rows[row++].hashes[view] = hash;
    }
    for (size_t row = 0; row < rows.size(); ++row) {
      rows[row].key = keys.hashes[row];
      sorter.Add(rows[row], keys.stamp(row));
    }
  }
  return sorter.Finish();
}

void KeyComparison::Compare(std::span<const keys::StampedChange> changes, std::span<const StoredRow> rows,
                            std::string_view newest, bool is_whole) {
  const int32_t partition = changes[0].origin.partition;
  if (changes.back().origin.partition != partition) {
    ++unordered_;
    return;
  }
  keys::KeyFold fold(key_, {}, {}, truncated_at_);
  for (const keys::StampedChange& change : changes) {
    if (fold.PassesTruncate(change.origin.offset)) fold.Truncate();
    fold.Apply(change);
  }
  if (fold.PassesTruncate(INT64_MAX)) fold.Truncate();
  ++audit_.partitions[partition].rows_compared;

  const keys::StampedChange* winner = fold.winner();
  const auto is_expected = [&](const StoredRow& row) {
    return row.hashes[winner->origin.message_key.low] == winner->origin.message_key.high;
  };
  if (winner != nullptr ? std::ranges::any_of(rows, is_expected) : rows.empty()) return;
  // A record that was not read again may have come first, or have had a higher value.
  const bool may_be_beaten =
      key_.keeps_first ? !rows.empty() : key_.sequence && (rows.empty() || newest > fold.newest());
  if (may_be_beaten && !is_whole) return;
  Differences& differences = found_[{partition, winner == nullptr ? "ROWS_UNDELETED"
                                                : rows.empty()    ? "ROWS_MISSING"
                                                                  : "ROWS_DIFFER"}];
  if (differences.count++ == 0)
    differences.first_offset = (winner != nullptr ? *winner : changes.back()).origin.offset;
}

void KeyComparison::Report(const std::vector<int>& columns, bool is_whole, bool reads_tables) {
  const flow::Baseline& baseline = audit_.position.baseline;
  std::vector<keys::ChangeSet::Part> parts;
  for (keys::RunPointer& run : changes_.Finish()) parts.push_back({std::move(run)});
  keys::ChangesByKey by_key(std::move(parts), key_.stamp_bytes());
  keys::MergingCursor stored(ReadTable(columns));
  int64_t others = 0;
  for (auto changes = by_key.Next(); !changes.empty(); changes = by_key.Next()) {
    Cancellation::Check();
    for (; !stored.done() && stored.hash() < changes[0].key; stored.Next()) ++others;
    std::vector<StoredRow> rows;
    std::string newest;
    for (; !stored.done() && stored.hash() == changes[0].key; stored.Next()) {
      std::memcpy(&rows.emplace_back(), stored.entry(), sizeof(StoredRow));
      newest = std::max(newest, std::string(stored.entry() + sizeof(StoredRow), key_.stamp_bytes()));
    }
    Compare(changes, rows, newest, is_whole && baseline.table_rows == 0);
  }
  for (; !stored.done(); stored.Next()) ++others;
  if (others > 0)
    audit_.not_checked.push_back(fmt::format("{} rows whose key no record read again has", others));
  if (unordered_ > 0)
    audit_.not_checked.push_back(fmt::format("{} keys that have changes in several partitions", unordered_));

  int64_t all = 0;
  for (const auto& [place, differences] : found_) all += differences.count;
  if (all > 0 && all <= baseline.rows_changed && !audit_.is_changed_by_others)
    return audit_.not_checked.push_back(fmt::format("{} rows that statements have changed", all));
  const char* doubt = flow::PositionKeys(audit_.table).size() > 1 ? ", unless another flow has changed them"
                      : reads_tables                              ? ", unless a joined table has changed"
                                                                  : "";
  for (const auto& [place, differences] : found_) {
    audit_.partitions[place.first].findings.push_back(
        {place.second,
         fmt::format("against their last change, {} key(s) {}, such as that of offset {}{}",
                     differences.count, kDifferences.at(place.second), differences.first_offset, doubt)});
  }
}

}  // namespace lakepipe::audit

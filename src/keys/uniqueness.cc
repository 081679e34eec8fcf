#include "keys/uniqueness.h"

#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include "base/arrow/status.h"
#include "iceberg/read/table_reader.h"
#include "iceberg/spec/metadata_columns.h"
#include "keys/index/run_sorter.h"
#include "keys/row_ages.h"

namespace lakepipe::keys {
namespace {

constexpr int64_t kRowsPerKeyRead = 8192;

struct PlacedKey {
  Hash hash;
  Place place;
};

// Calls `visit` with each key of the live rows, one of its rows, and how many have it, in the hashes' order.
void VisitKeys(const iceberg::Table& table, const TableKey& key, const std::vector<iceberg::ScanFile>& files,
               const Spill& spill, const std::function<void(const PlacedKey&, int64_t rows)>& visit) {
  iceberg::Schema columns = key.Columns();
  columns.fields.insert(columns.fields.begin(), {iceberg::kFileNumberField, iceberg::kPositionField});
  RunSorter sorter(sizeof(PlacedKey), spill);
  for (iceberg::TableReader reader(table, files, columns, kRowsPerKeyRead);
       const auto rows = reader.Next();) {
    const auto* numbers = rows->column_data(0)->GetValues<uint32_t>(1);
    const auto* positions = rows->column_data(1)->GetValues<int64_t>(1);
    for (size_t row = 0; const Hash& hash : key.Read(*rows).hashes) {
      sorter.Add(PlacedKey{hash, {numbers[row], static_cast<uint32_t>(positions[row])}});
      ++row;
    }
  }
  for (MergingCursor cursor(sorter.Finish()); !cursor.done();) {
    PlacedKey first;
    std::memcpy(&first, cursor.entry(), sizeof first);
    int64_t rows = 0;
    for (; !cursor.done() && cursor.hash() == first.hash; cursor.Next()) ++rows;
    visit(first, rows);
  }
}

}  // namespace

std::string DescribeKey(const iceberg::Table& table, const TableKey& key, const iceberg::ScanFile& file,
                        int64_t position) {
  iceberg::Positions wanted;
  wanted.Add(position);
  const auto row = iceberg::ReadRowsAt(*table.io, file, {0, key.fields}, wanted);
  Strings parts;
  for (int i = 0; i < row->num_columns(); ++i)
    parts.push_back(fmt::format("{} = {}", key.fields[i].name,
                                Excerpt(Unwrap(row->column(i)->GetScalar(0))->ToString())));
  return Join(parts);
}

RepeatedKeys FindRepeatedKeys(const iceberg::Table& table, const TableKey& key,
                              std::vector<iceberg::ScanFile> files, const Spill& spill) {
  const iceberg::SequenceNumber forgotten = ForgottenUpTo(*table.metadata, key);
  std::erase_if(files, [&](const iceberg::ScanFile& file) { return file.sequence_number <= forgotten; });
  RepeatedKeys repeated;
  VisitKeys(table, key, files, spill, [&](const PlacedKey& one, int64_t rows) {
    if (rows > 1 && repeated.count++ == 0)
      repeated.first = DescribeKey(table, key, files[one.place.file], one.place.position);
  });
  return repeated;
}

KeyGuard::KeyGuard(KeyCache& cache, const iceberg::Table& table)
    : table_(table), key_(KeyOf(*table.metadata)), spill_(cache.spill()) {
  // Such a table may well have a key again after a while.
  if (key_ && key_->keeps_first) key_.reset();
  if (!key_) return;
  index_ = cache.IndexOf(table);
  lock_ = std::unique_lock(index_->mutex);
}

void KeyGuard::Check(const iceberg::Table& head, const std::vector<iceberg::Manifest>& manifests,
                     const iceberg::RowDelta& delta) const {
  if (!key_) return;
  std::vector<iceberg::ScanFile> added;
  for (const iceberg::DataFile& file : delta.added()) {
    if (file.content == iceberg::DataFile::kData) added.push_back({file});
  }
  if (added.empty()) return;
  // A change of the key comes with all rows written anew.
  const bool keeps_rows = HaveSameKey(*head.metadata, *table_.metadata);
  KeyIndex empty("", 0);
  if (keeps_rows) index_->rows.Follow(head, manifests, Indexed::By(*key_));
  KeyIndex::Lookup stored(keeps_rows ? index_->rows : empty);
  const auto stays = [&](const KeyIndex::Found& row) {
    return !delta.Deletes(index_->rows.files()[row.place.file].path, row.place.position);
  };
  VisitKeys(table_, *key_, added, spill_, [&](const PlacedKey& one, int64_t rows) {
    if (rows == 1 && std::ranges::none_of(stored.Find(one.hash), stays)) return;
    throw Error(kBadValue, "table {} would have the key {} twice, so nothing was changed",
                table_.name.ToString(), DescribeKey(table_, *key_, added[one.place.file], one.place.position))
        .Hint("Keep one row for each key, or use INSERT INTO, which replaces the row that has the key");
  });
}

}  // namespace lakepipe::keys

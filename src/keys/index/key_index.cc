#include "keys/index/key_index.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <filesystem>

#include "base/cancellation.h"
#include "base/error.h"
#include "iceberg/read/table_reader.h"
#include "iceberg/spec/metadata_columns.h"
#include "keys/index/run_sorter.h"

namespace lakepipe::keys {
namespace {

constexpr int64_t kKeysPerRead = 8192;
// A smaller layer is read from the table again sooner than it is kept in a file.
constexpr int64_t kLayerBytesInMemory = int64_t{64} << 10;
constexpr int64_t kLayerFactor = 3;

}  // namespace

iceberg::Positions DeletedRows(const iceberg::Table& table, const iceberg::ScanFile& file,
                               iceberg::DeleteLoader& loader) {
  if (!file.has_equality_deletes()) return loader.PositionsOf(file);
  iceberg::Positions live;
  for (iceberg::TableReader reader(table, {file}, iceberg::Schema{0, {iceberg::kPositionField}},
                                   kKeysPerRead);
       const auto rows = reader.Next();) {
    for (const int64_t position : std::span(rows->column_data(0)->GetValues<int64_t>(1), rows->num_rows()))
      live.Add(position);
  }
  return iceberg::Positions::UpTo(file.records) -= live;
}

Indexed Indexed::By(const TableKey& key, iceberg::SequenceNumber after) {
  return {key.Signature(), key.Columns(), key.stamp_bytes(),
          [key](const arrow::RecordBatch& rows) { return key.Read(rows); }, after};
}

void KeyIndex::Follow(const iceberg::Table& head, const std::vector<iceberg::Manifest>& manifests,
                      const Indexed& indexed, const Deletions* deleted) {
  if (std::exchange(schema_id_, head.metadata->schema().id) != schema_id_) planner_ = iceberg::ScanPlanner();
  std::vector<iceberg::ScanFile> files = planner_.Plan(head, manifests).files;
  std::erase_if(files, [&](const iceberg::ScanFile& file) { return file.sequence_number <= indexed.after; });
  const auto is_same = [](const iceberg::ScanFile& one, const iceberg::ScanFile& other) {
    return one.path == other.path && one.HasSameDeletes(other);
  };
  const bool is_current = signature_ == indexed.signature && std::ranges::equal(files, files_, is_same);
  // They may be listed by other manifests now.
  files_ = std::move(files);
  if (is_current) return;
  ++version_;
  try {
    Update(head, indexed, deleted);
  } catch (...) {
    // What is on disk is whole, whatever became of this.
    signature_.clear();
    throw;
  }
}

void KeyIndex::Clear() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
  signature_.clear();
  layers_.clear();
  ++version_;
}

void KeyIndex::Update(const iceberg::Table& head, const Indexed& indexed, const Deletions* deleted) {
  if (std::exchange(signature_, indexed.signature) != signature_) {
    stamp_bytes_ = indexed.stamp_bytes;
    deleted = nullptr;
    Load();
  }
  const std::vector<const File*> unread = TakeFiles(head, deleted);
  const auto on_disk = [&] {
    Strings names;
    for (const Layer& layer : layers_) {
      if (!layer.run->label().name.empty()) names.push_back(layer.run->label().name);
    }
    return names;
  };
  const Strings before = on_disk();
  AddLayer(ReadKeys(head, indexed, unread),
           unread | std::views::transform(&File::number) | std::ranges::to<std::set>());
  if (on_disk() != before) Save();
}

std::vector<const KeyIndex::File*> KeyIndex::TakeFiles(const iceberg::Table& head, const Deletions* deleted) {
  iceberg::DeleteLoader loader(head);
  std::vector<const File*> unread;
  std::map<std::string, File> before = std::exchange(by_path_, {});
  by_number_.clear();
  for (uint32_t index = 0; const iceberg::ScanFile& listed : files_) {
    Cancellation::Check();
    if (!std::in_range<uint32_t>(listed.records))
      throw Error(kLimitExceeded, "a file of a keyed table has at most {} rows, and {} has more", UINT32_MAX,
                  listed.path);
    auto known = before.extract(listed.path);
    bool is_indexed = !known.empty();
    File& file = is_indexed ? by_path_.insert(std::move(known)).position->second : by_path_[listed.path];
    const auto deletes =
        listed.deletes | std::views::transform(&iceberg::DataFile::id) | std::ranges::to<std::set>();
    if (is_indexed && deleted != nullptr && deleted->contains(listed.path)) {
      file.deleted |= deleted->at(listed.path);
    } else if (deletes != file.deletes) {
      const iceberg::Positions now = DeletedRows(head, listed, loader);
      // Rows have come back, whose entries may have been dropped.
      is_indexed &= now.Includes(file.deleted);
      file.deleted = now;
    }
    file.deletes = deletes;
    file.index = index++;
    if (!is_indexed) file.number = next_number_++;
    if (!is_indexed) unread.push_back(&file);
    by_number_[file.number] = &file;
  }
  return unread;
}

std::vector<RunPointer> KeyIndex::ReadKeys(const iceberg::Table& head, const Indexed& indexed,
                                           std::span<const File* const> files) const {
  RunSorter sorter(width(), {folder_, sort_bytes_});
  for (const File* file : files) {
    const iceberg::ScanFile& listed = files_[file->index];
    iceberg::ParquetReader reader(*head.io, listed, indexed.columns, kKeysPerRead, listed.names,
                                  listed.spec.get());
    while (const auto rows = reader.Next()) {
      Cancellation::Check();
      const RowKeys keys = indexed.read(*rows);
      for (size_t row = 0; row < keys.hashes.size(); ++row) {
        const Place place{file->number, static_cast<uint32_t>(reader.position() + row)};
        if (keys.hashes[row].is_set()) sorter.Add(Entry{keys.hashes[row], place}, keys.stamp(row));
      }
    }
  }
  return sorter.Finish();
}

// It takes in the layers that are not far larger, and drops their entries that no longer count.
void KeyIndex::AddLayer(std::vector<RunPointer> runs, std::set<uint32_t> files) {
  const auto is_live = [&](uint32_t number) { return by_number_.contains(number); };
  std::erase_if(layers_, [&](const Layer& layer) { return std::ranges::none_of(layer.files, is_live); });
  int64_t entries = 0;
  for (const RunPointer& run : runs) entries += run->size();
  int64_t all = entries;
  for (const Layer& layer : layers_) all += layer.run->size();
  const bool is_mostly_dead = all > 2 * live_rows() + kKeysPerRead;
  while (!layers_.empty() && (is_mostly_dead || layers_.back().run->size() < kLayerFactor * entries)) {
    entries += layers_.back().run->size();
    runs.push_back(layers_.back().run);
    std::ranges::copy_if(layers_.back().files, std::inserter(files, files.end()), is_live);
    layers_.pop_back();
  }
  if (runs.empty()) return;
  RunWriter writer(width(), {folder_, kLayerBytesInMemory, true});
  for (MergingCursor cursor(runs); !cursor.done(); cursor.Next()) {
    Entry entry;
    std::memcpy(&entry, cursor.entry(), sizeof entry);
    if (LiveFile(entry) != nullptr) writer.Add(cursor.entry());
  }
  layers_.push_back({writer.Finish(), std::move(files)});
}

const KeyIndex::File* KeyIndex::LiveFile(const Entry& entry) const {
  const auto file = by_number_.find(entry.place.file);
  return file == by_number_.end() || file->second->deleted.contains(entry.place.position) ? nullptr
                                                                                          : file->second;
}

int64_t KeyIndex::live_rows() const {
  int64_t rows = iceberg::TotalRecords(files_);
  for (const auto& [path, file] : by_path_) rows -= file.deleted.size();
  return rows;
}

int64_t KeyIndex::bytes() const {
  int64_t bytes = 0;
  for (const Layer& layer : layers_) bytes += layer.run->bytes();
  return bytes;
}

KeyIndex::Lookup::Lookup(const KeyIndex& index) : index_(index) {
  cursors_.reserve(index.layers_.size());
  for (const Layer& layer : index.layers_) cursors_.emplace_back(layer.run);
}

std::span<const KeyIndex::Found> KeyIndex::Lookup::Find(const Hash& hash) {
  found_.clear();
  for (RunCursor& cursor : cursors_) {
    for (cursor.Seek(hash); !cursor.done() && cursor.hash() == hash; cursor.Next()) {
      Entry entry;
      std::memcpy(&entry, cursor.entry(), sizeof entry);
      if (const File* file = index_.LiveFile(entry))
        found_.push_back(
            {{file->index, entry.place.position}, {cursor.entry() + sizeof entry, index_.stamp_bytes_}});
    }
  }
  return found_;
}

}  // namespace lakepipe::keys

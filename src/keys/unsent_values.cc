#include "keys/unsent_values.h"

#include <arrow/array/builder_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <ranges>

#include "base/arrow/retype.h"
#include "base/arrow/status.h"
#include "base/cancellation.h"
#include "iceberg/io/file_io.h"
#include "iceberg/read/table_reader.h"
#include "iceberg/spec/name_mapping.h"
#include "iceberg/write/table_writer.h"

namespace lakepipe::keys {
namespace {

// Values are left unsent because they are large.
constexpr int64_t kCompletedBytes = int64_t{8} << 20;
constexpr int64_t kFirstCompletedRows = 16;
constexpr int64_t kMostCompletedRows = 8192;

// What a departure is remembered by.
Hash MoveHash(const Hash& from, const Hash& to) {
  const std::array both = {from, to};
  return Hash::Of({reinterpret_cast<const char*>(both.data()), sizeof both});
}

}  // namespace

UnsentValues::UnsentValues(const Meeting& meeting, const Gaps& gaps)
    : meeting_(meeting), partials_(meeting.changes.partials), links_(partials_.size()) {
  if (partials_.empty() && meeting.changes.new_keys.empty()) return;
  files_ = meeting.index.rows.files();
  first_own_file_ = files_.size();
  for (const iceberg::DataFile& file : meeting.changes.files) files_.push_back({file});

  std::set<Hash> former_keys;
  for (const PartialRow& row : partials_) former_keys.insert(row.former_key);
  const auto needs_row = [](const Change& change) {
    return change.kind == Change::kPartial || change.kind == Change::kDeparture;
  };
  for (KeyWalk walk(meeting); walk.Next();) {
    const bool is_former = former_keys.contains(walk.changes()[0].key);
    if (is_former || std::ranges::any_of(walk.changes(), needs_row)) LinkKey(walk, is_former);
  }
  LinkArrivals();
  for (size_t i = 0; i < links_.size(); ++i) links_[i].sources.resize(partials_[i].unsent.size());
  for (uint32_t i = 0; i < links_.size(); ++i) {
    for (const int column : partials_[i].unsent) Resolve(i, column);
  }
  for (const auto& [link, row] : std::views::zip(links_, partials_)) {
    for (const auto& [source, column] : std::views::zip(link.sources, row.unsent)) {
      if (source->kind != Source::kFile || !gaps.contains({source->place, column})) continue;
      source = Source();
      link.meets_gap = true;
    }
  }
}

UnsentValues::Source UnsentValues::RowOf(const KeyFold& fold) const {
  if (fold.stored() != nullptr) return {Source::kFile, fold.stored()->place};
  const Change* change = fold.winner();
  if (change == nullptr || change->kind == Change::kUnwritten) return {};
  if (change->kind == Change::kPartial) return {Source::kPartial, change->place};
  return {Source::kFile, {first_own_file_ + change->place.file, change->place.position}};
}

void UnsentValues::LinkKey(KeyWalk& walk, bool is_former) {
  KeyFold fold = walk.Begin();
  // The letter may have changed the values.
  bool follows_letter = false;
  for (const StampedChange& change : walk.changes()) {
    if (fold.PassesTruncate(change.origin.offset)) fold.Truncate();
    follows_letter |= change.kind == Change::kLetter;
    if (change.kind == Change::kLetter || !fold.Admits(change)) continue;
    const Source replaced = follows_letter ? Source() : RowOf(fold);
    if (change.kind == Change::kPartial)
      links_[change.place.file] = {change.key, change.origin, replaced, follows_letter};
    if (change.kind == Change::kDeparture) {
      departures_[change.key].push_back(
          {meeting_.changes.new_keys[change.place.file], change.origin, replaced});
    } else if (change.kind == Change::kDelete && is_former) {
      departures_[change.key].push_back({{}, change.origin, replaced});
    }
    fold.Apply(change);
    follows_letter &= change.kind == Change::kPartial && !partials_[change.place.file].former_key.is_set();
  }
}

// A row that finds one under its new key is a repeat, and has its values there.
void UnsentValues::LinkArrivals() {
  std::multimap<Hash, std::pair<Link*, bool>> unmatched;  // With whether its departure has been read.
  for (const auto& [link, row] : std::views::zip(links_, partials_)) {
    if (!row.former_key.is_set() || !link.key.is_set() || link.replaced.kind != Source::kNone) continue;
    // The two were sent together.
    const auto distance = [&](const Departure& one) {
      return std::pair(std::abs(one.origin.time_ms - link.origin.time_ms),
                       std::abs(one.origin.offset - link.origin.offset));
    };
    Departure* nearest = nullptr;
    for (Departure& one : departures_[row.former_key]) {
      const bool fits = !one.new_key.is_set() || one.new_key == link.key;
      if (fits && (nearest == nullptr || distance(one) < distance(*nearest))) nearest = &one;
    }
    if (nearest != nullptr) {
      nearest->has_arrived = true;
      link.replaced = nearest->row;
    }
    if (link.replaced.kind == Source::kNone)
      unmatched.emplace(MoveHash(row.former_key, link.key), std::pair(&link, nearest != nullptr));
  }

  DeletedKeys::Lookup remembered(meeting_.index.deleted);
  std::optional<DeletedKeys::StoredRow> stored;
  for (Hash last; const auto& [move, waiting] : unmatched) {
    if (std::exchange(last, move) != move) stored = remembered.RowOf(move);
    awaits_departure_ |= !stored && !waiting.second;
    if (!stored || !meeting_.target.io->Exists(stored->path)) continue;
    waiting.first->replaced = {
        Source::kFile, {static_cast<uint32_t>(files_.size()), static_cast<uint32_t>(stored->position)}};
    files_.push_back({{.path = stored->path, .bytes = INT64_MAX}});
    files_.back().names = iceberg::NameMappingOf(*meeting_.target.metadata);
  }
}

UnsentValues::Source UnsentValues::Resolve(uint32_t partial, int column) {
  std::vector<std::optional<Source>*> chain;
  Source source{Source::kPartial, {partial}};
  while (source.kind == Source::kPartial) {
    const std::vector<int>& unsent = partials_[source.place.file].unsent;
    const auto lacking = std::ranges::find(unsent, column);
    if (lacking == unsent.end()) break;
    Link& link = links_[source.place.file];
    std::optional<Source>& known = link.sources[lacking - unsent.begin()];
    if (known) {
      source = *known;
      break;
    }
    // A chain that comes back here ends in nothing.
    known = Source();
    chain.push_back(&known);
    source = link.replaced;
  }
  for (auto* step : chain) *step = source;
  return source;
}

bool UnsentValues::AreFound(uint32_t partial) const {
  return std::ranges::none_of(links_[partial].sources,
                              [](const auto& source) { return source->kind == Source::kNone; });
}

std::string UnsentValues::WhyNotFound(uint32_t partial) const {
  const PartialRow& row = partials_[partial];
  const Link& link = links_[partial];
  const auto lost =
      std::ranges::find(link.sources, Source::kNone, [](const auto& source) { return source->kind; });
  return fmt::format(
      "the column {} was not sent, since it has not changed, and {}",
      row.batch->column_name(row.unsent[lost - link.sources.begin()]),
      link.follows_letter ? "an earlier change of the row is a dead letter; replay them together"
      : link.meets_gap    ? "the earlier row has no value for it, as after a renaming; fill it in, and replay"
                          : "the table has no earlier row to take it from; set REPLICA IDENTITY FULL, and "
                            "take a new snapshot");
}

std::shared_ptr<arrow::RecordBatch> UnsentValues::Complete(std::span<const uint32_t> partials,
                                                           Gaps& gaps) const {
  const iceberg::Schema& schema = meeting_.target.metadata->schema();
  const auto layout = partials_[partials[0]].batch->schema();
  arrow::ArrayVector columns;
  for (int column = 0; column < layout->num_fields(); ++column) {
    std::vector<Source> sources;
    std::map<uint32_t, iceberg::Positions> wanted;
    for (const uint32_t partial : partials) {
      const std::vector<int>& unsent = partials_[partial].unsent;
      const size_t place = std::ranges::find(unsent, column) - unsent.begin();
      const Source& source = sources.emplace_back(
          place < unsent.size() ? *links_[partial].sources[place] : Source{Source::kPartial, {partial}});
      if (source.kind == Source::kFile) wanted[source.place.file].Add(source.place.position);
    }
    std::map<uint32_t, std::shared_ptr<arrow::ArrayData>> read;
    for (const auto& [file, rows] : wanted)
      read[file] = iceberg::ReadRowsAt(*meeting_.target.io, files_[file], {0, {schema.fields[column]}}, rows)
                       ->column_data(0);

    const auto builder =
        Unwrap(arrow::MakeBuilder(layout->field(column)->type(), arrow::system_memory_pool()));
    for (const auto& [source, partial] : std::views::zip(sources, partials)) {
      if (const Place place = source.place; source.kind == Source::kFile) {
        const int64_t row = wanted[place.file].Before(place.position);
        if (partials_[partial].has_no_nulls && read[place.file]->IsNull(row)) gaps.emplace(place, column);
        Check(builder->AppendArraySlice(*read[place.file], row, 1));
      } else {
        Check(builder->AppendArraySlice(*partials_[place.file].batch->column_data(column),
                                        partials_[place.file].row, 1));
      }
    }
    columns.push_back(
        arrow::MakeArray(Retyped(*Unwrap(builder->Finish())->data(), layout->field(column)->type())));
  }
  return arrow::RecordBatch::Make(layout, std::ssize(partials), std::move(columns));
}

UnsentValues::Written UnsentValues::Write(const std::vector<uint32_t>& partials, MemoryBudget& memory) const {
  Written written;
  std::vector<uint32_t> all = partials;
  std::map<uint32_t, Hash> departed;  // Partial rows, with what they are remembered by.
  for (const auto& [key, departures] : departures_) {
    for (const auto& [new_key, origin, row, has_arrived] : departures) {
      if (has_arrived || !new_key.is_set()) continue;
      if (row.kind == Source::kFile)
        written.departures.push_back(
            {MoveHash(key, new_key), {}, {files_[row.place.file].path, row.place.position}});
      if (row.kind != Source::kPartial || !AreFound(row.place.file)) continue;
      departed[row.place.file] = MoveHash(key, new_key);
      all.push_back(row.place.file);
    }
  }
  // So that each piece reads one stretch of the files.
  std::ranges::sort(all, {}, [&](uint32_t partial) { return links_[partial].sources[0]->place; });

  iceberg::TableWriter writer(meeting_.target, memory);
  std::vector<std::pair<Hash, iceberg::TableWriter::Stretch>> placed;
  writer.on_placed = [&](const iceberg::TableWriter::Stretch& stretch) {
    for (int64_t i = 0; i < stretch.count; ++i) {
      if (const auto move = departed.find(all[stretch.ordinal + i]); move != departed.end())
        placed.push_back({move->second, {.file = stretch.file, .position = stretch.position + i}});
    }
  };
  for (int64_t first = 0, count = kFirstCompletedRows; first < std::ssize(all);) {
    Cancellation::Check();
    const auto rows =
        Complete(std::span(all).subspan(first, std::min(count, std::ssize(all) - first)), written.gaps);
    first += rows->num_rows();
    count = std::clamp<int64_t>(rows->num_rows() * kCompletedBytes / arrow::util::TotalBufferSize(*rows), 1,
                                kMostCompletedRows);
    writer.Write(rows);
  }
  written.files = writer.Finish();
  for (const auto& [move, row] : placed) {
    written.unwanted[row.file].Add(row.position);
    written.departures.push_back({move, {}, {written.files[row.file].path, row.position}});
  }
  return written;
}

}  // namespace lakepipe::keys

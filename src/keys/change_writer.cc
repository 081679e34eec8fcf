#include "keys/change_writer.h"

#include <absl/container/flat_hash_map.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include "base/arrow/take.h"
#include "base/error.h"

namespace lakepipe::keys {

ChangeWriter::ChangeWriter(const iceberg::Table& table, TableKey key, const Spill& spill,
                           MemoryBudget& memory, int64_t file_bytes)
    : key_(std::move(key)),
      stamp_bytes_(key_.stamp_bytes()),
      waiting_limit_(spill.after_bytes),
      writer_(table, memory, file_bytes),
      sorter_(sizeof(Change) + stamp_bytes_, spill),
      memory_(memory) {}

void ChangeWriter::AddInOrder(const std::shared_ptr<arrow::RecordBatch>& rows) {
  for (const auto& [row, reason] : key_.FindUnordered(*rows, [](int64_t) { return false; }))
    throw Error(kBadValue, "{}", reason);
  const RowKeys keys = key_.Read(*rows);
  const int32_t first = Hold(rows);
  for (int32_t row = 0; row < rows->num_rows(); ++row)
    AddRow(keys.hashes[row], keys.stamp(row), {.offset = rows_in_order_++}, first + row);
  WriteIfDue();
}

int32_t ChangeWriter::Hold(const std::shared_ptr<arrow::RecordBatch>& rows) {
  held_.push_back(rows);
  held_bytes_ += arrow::util::TotalBufferSize(*rows);
  return std::exchange(held_rows_, held_rows_ + static_cast<int32_t>(rows->num_rows()));
}

void ChangeWriter::Wait(const Change& change, std::string_view stamp) {
  waiting_.push_back(change);
  stamps_ += stamp;
  stamps_.resize(waiting_.size() * stamp_bytes_);
}

void ChangeWriter::AddRow(const Hash& key, std::string_view stamp, const Origin& origin, int32_t number) {
  Wait({key, origin, {.position = static_cast<uint32_t>(number)}}, stamp);
}

void ChangeWriter::AddPartialRow(const Hash& key, std::string_view stamp, const Origin& origin,
                                 PartialRow row) {
  Wait({key, origin, {static_cast<uint32_t>(set_.partials.size())}, Change::kPartial}, stamp);
  if (std::exchange(last_partial_batch_, row.batch.get()) != row.batch.get())
    set_.memory_bytes += arrow::util::TotalBufferSize(*row.batch);
  set_.memory_bytes += sizeof row;
  set_.partials.push_back(std::move(row));
}

void ChangeWriter::AddDelete(const Hash& key, std::string_view stamp, const Origin& origin,
                             const Hash& new_key) {
  Wait({key,
        origin,
        {static_cast<uint32_t>(set_.new_keys.size())},
        new_key.is_set() ? Change::kDeparture : Change::kDelete},
       stamp);
  if (new_key.is_set()) set_.new_keys.push_back(new_key);
}

void ChangeWriter::AddLetter(const Change& letter, std::string_view stamp) {
  if (letter.key.is_set()) return Wait(letter, stamp);
  if (letter.origin.message_key.is_set()) set_.unkeyed_letters.push_back(letter);
}

void ChangeWriter::WriteIfDue() {
  const auto waiting_bytes = [&] {
    return held_bytes_ + static_cast<int64_t>(waiting_.size() * sizeof(Change));
  };
  if (waiting_bytes() > waiting_limit_ / 2 || memory_.overdrawn()) Write();
  memory_.Set(waiting_bytes() + sorter_.memory_bytes() + set_.memory_bytes);
}

// Only among rows that follow each other, since any other change may need the row before it.
void ChangeWriter::DropBeaten() {
  if (set_.truncated_at) return;
  const auto order = [&](size_t index) { return waiting_[index].origin.order(); };
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, size_t> best(waiting_.size());
  for (size_t i = 0; i < waiting_.size(); ++i) {
    const auto [entry, is_first] = best.try_emplace({waiting_[i].key.high, waiting_[i].key.low}, i);
    if (waiting_[i].kind != Change::kRow) {
      best.erase(entry);
    } else if (size_t& rival = entry->second; !is_first) {
      const bool wins = key_.keeps_first
                            ? order(i) < order(rival)
                            : std::pair(StampAt(i), order(i)) >= std::pair(StampAt(rival), order(rival));
      waiting_[wins ? std::exchange(rival, i) : i].kind = Change::kUnwritten;
    }
  }
}

void ChangeWriter::Write() {
  DropBeaten();
  std::vector<Change*> by_number(held_rows_);
  for (Change& change : waiting_) {
    if (change.kind == Change::kRow) by_number[change.place.position] = &change;
  }
  std::vector<Change*> written;
  writer_.on_placed = [&](const iceberg::TableWriter::Stretch& stretch) {
    for (int64_t i = 0; i < stretch.count; ++i)
      written[stretch.ordinal - rows_written_ + i]->place = {static_cast<uint32_t>(stretch.file),
                                                             static_cast<uint32_t>(stretch.position + i)};
  };
  auto next = by_number.begin();
  for (const auto& rows : std::exchange(held_, {})) {
    std::vector<int32_t> picks;
    for (int32_t row = 0; row < rows->num_rows(); ++row, ++next) {
      if (*next == nullptr) continue;
      picks.push_back(row);
      written.push_back(*next);
    }
    writer_.Write(std::ssize(picks) == rows->num_rows() ? rows : TakeRows(rows, picks));
  }
  writer_.WriteWaitingRows();
  writer_.on_placed = nullptr;
  rows_written_ += std::ssize(written);

  for (size_t i = 0; i < waiting_.size(); ++i) sorter_.Add(waiting_[i], StampAt(i));
  waiting_.clear();
  stamps_.clear();
  held_rows_ = 0;
  held_bytes_ = 0;
}

ChangeSet ChangeWriter::Finish() {
  Write();
  for (RunPointer& run : sorter_.Finish()) {
    set_.memory_bytes += run->memory_bytes();
    set_.parts.push_back({std::move(run)});
  }
  set_.files = writer_.Finish();
  return std::move(set_);
}

}  // namespace lakepipe::keys

#include "query/sources/parallel_scan.h"

#include <arrow/util/byte_size.h>

#include <algorithm>
#include <ranges>

#include "base/limits.h"

namespace lakepipe::query {
namespace {

constexpr int64_t kScannedBatchRows = 32'768;
constexpr int64_t kSplitBytes = 16 * limits::kMiB;
constexpr int64_t kLeastParallelBytes = limits::kMiB / 4;
constexpr size_t kLeastParallelFiles = 8;
// Looking further for work would cost more than it finds.
constexpr size_t kSplitsAhead = 256;

}  // namespace

ParallelScan::ParallelScan(iceberg::Table table, std::vector<iceberg::ScanFile> files,
                           iceberg::Schema columns, iceberg::Predicate filter,
                           const std::function<SpareThreads()>& threads, MemoryBudget& memory)
    : table_(std::move(table)),
      files_(std::move(files)),
      columns_(std::move(columns)),
      filter_(std::move(filter)),
      memory_(memory),
      held_(memory) {
  // Each reader would hold all of their keys.
  const bool has_equality_deletes = std::ranges::any_of(files_, &iceberg::ScanFile::has_equality_deletes);
  int64_t bytes = 0;
  for (int number = 0; const iceberg::ScanFile& file : files_) {
    for (int64_t begin = 0, end = 0; end != INT64_MAX; begin = end) {
      end = begin + 2 * kSplitBytes > file.bytes ? INT64_MAX : begin + kSplitBytes;
      splits_.push_back(
          {number, {begin, end, file.matches_whole ? nullptr : &filter_, !has_equality_deletes}});
    }
    bytes += file.bytes;
    ++number;
  }
  const bool is_small = bytes < kLeastParallelBytes && files_.size() < kLeastParallelFiles;
  if (!threads || has_equality_deletes || is_small) return;
  const SpareThreads spare = threads();
  const auto step = [this] {
    std::unique_lock lock(mutex_);
    const bool has_read = ReadAhead(lock);
    helpers_rest_ |= !has_read;
    return has_read;
  };
  // The caller's thread counts as one.
  while (std::ssize(helpers_) < std::min<int64_t>(spare.count - 1, std::ssize(splits_)))
    helpers_.push_back(spare.enlist(step));
}

bool ParallelScan::ReadAhead(std::unique_lock<std::mutex>& lock) {
  if (memory_.used() >= memory_.limit()) return false;
  for (Split& split : splits_ | std::views::take(kSplitsAhead)) {
    if (split.is_finished || split.is_being_read) continue;
    Read(split, lock);
    return true;
  }
  return false;
}

void ParallelScan::Read(Split& split, std::unique_lock<std::mutex>& lock) {
  split.is_being_read = true;
  const bool is_new = !split.reader;
  if (is_new && !idle_readers_.empty()) {
    split.reader = std::move(idle_readers_.back());
    idle_readers_.pop_back();
  }
  lock.unlock();
  std::shared_ptr<arrow::RecordBatch> rows;
  std::exception_ptr failure;
  try {
    if (!split.reader)
      split.reader = std::make_unique<iceberg::FileReader>(table_, columns_, kScannedBatchRows);
    if (is_new) split.reader->Open(files_[split.file], split.file, split.part);
    rows = split.reader->Next();
  } catch (...) {
    failure = std::current_exception();
  }
  const int64_t bytes = rows ? arrow::util::TotalBufferSize(*rows) : 0;
  lock.lock();
  if (rows) split.ready.emplace_back(rows, bytes);
  if (!rows && !failure) idle_readers_.push_back(std::move(split.reader));
  held_.Set(held_bytes_ += bytes);
  split.failure = failure;
  split.is_finished = !rows;
  split.is_being_read = false;
  batch_read_.notify_one();
}

std::shared_ptr<arrow::RecordBatch> ParallelScan::Next() {
  std::unique_lock lock(mutex_);
  if (std::exchange(helpers_rest_, false)) {
    for (const auto& wake : helpers_) wake();
  }
  while (!splits_.empty()) {
    Split& first = splits_.front();
    if (!first.ready.empty()) {
      const auto [rows, bytes] = std::move(first.ready.front());
      first.ready.pop_front();
      held_.Set(held_bytes_ -= bytes);
      return rows;
    }
    if (first.failure) std::rethrow_exception(first.failure);
    if (first.is_finished) {
      splits_.pop_front();
    } else if (!first.is_being_read) {
      Read(first, lock);
    } else if (!ReadAhead(lock)) {
      batch_read_.wait(lock);
    }
  }
  return nullptr;
}

}  // namespace lakepipe::query

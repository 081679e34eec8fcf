#include "keys/index/run.h"

#include <arrow/io/file.h>

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <span>
#include <utility>

#include "base/arrow/status.h"
#include "base/ids.h"

namespace lakepipe::keys {
namespace {

constexpr int64_t kWriteBytes = int64_t{256} << 10;
constexpr int64_t kMostBlocksPerRead = 16;

template <typename T>
std::string_view AsBytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

uint64_t ChecksumOf(std::string_view bytes) { return Hash::Of(bytes).low; }

[[noreturn]] void ThrowDamaged() { throw Error(kCorrupt, "a file in the cache folder is damaged"); }

}  // namespace

RunPointer Run::Open(const std::string& folder, const Label& label, size_t width) {
  const auto run = std::make_shared<Run>();
  run->width_ = width;
  run->label_ = label;
  run->file_ = Unwrap(arrow::io::ReadableFile::Open(folder + "/" + label.name));
  run->blocks_.resize((label.entries + kBlockEntries - 1) / kBlockEntries);
  Unwrap(run->file_->ReadAt(run->bytes(), std::ssize(AsBytes(run->blocks_)), run->blocks_.data()));
  if (ChecksumOf(AsBytes(run->blocks_)) != label.checksum) ThrowDamaged();
  return run;
}

RunWriter::RunWriter(size_t width, Spill spill)
    : spill_(std::move(spill)), flush_bytes_(spill_.after_bytes), run_(std::make_shared<Run>()) {
  run_->width_ = width;
}

RunWriter::~RunWriter() {
  if (std::error_code ignored; !path_.empty()) std::filesystem::remove(path_, ignored);
}

void RunWriter::Flush() {
  if (!file_) {
    // If this fails, so does the next, with the reason.
    std::error_code ignored;
    std::filesystem::create_directories(spill_.folder, ignored);
    const std::string name = NewUuid() + ".run";
    path_ = spill_.folder + "/" + name;
    file_ = Unwrap(arrow::io::FileOutputStream::Open(path_));
    run_->file_ = Unwrap(arrow::io::ReadableFile::Open(path_));
    if (spill_.is_kept) {
      run_->label_.name = name;
    } else {
      std::filesystem::remove(std::exchange(path_, ""), ignored);
    }
    flush_bytes_ = kWriteBytes;
  }
  const std::string_view bytes = run_->memory_;
  for (size_t at = 0, step = Run::kBlockEntries * run_->width_; at < bytes.size(); at += step)
    run_->blocks_.push_back({Hash::At(&bytes[at]).high, ChecksumOf(bytes.substr(at, step))});
  Check(file_->Write(bytes));
  run_->memory_.clear();
}

RunPointer RunWriter::Finish() {
  if (file_) {
    Flush();
    Check(file_->Write(AsBytes(run_->blocks_)));
    Check(file_->Close());
    run_->label_.checksum = ChecksumOf(AsBytes(run_->blocks_));
    path_.clear();
  }
  run_->memory_.shrink_to_fit();
  return std::move(run_);
}

RunCursor::RunCursor(RunPointer run) : run_(std::move(run)), window_(run_->memory_), end_(run_->size()) {
  if (run_->file_) Load(0);
}

void RunCursor::Load(int64_t block) {
  // It reads further ahead for as long as little is skipped.
  const bool is_near = block * Run::kBlockEntries <= end_ + Run::kBlockEntries && !buffer_.empty();
  blocks_per_read_ = is_near ? std::min(2 * blocks_per_read_, kMostBlocksPerRead) : 1;
  index_ = first_ = block * Run::kBlockEntries;
  end_ = std::min(run_->size(), first_ + blocks_per_read_ * Run::kBlockEntries);
  const auto width = static_cast<int64_t>(run_->width_);
  const int64_t bytes = (end_ - first_) * width;
  if (std::ssize(buffer_) < bytes) buffer_.resize(bytes);
  window_ = {buffer_.data(), static_cast<size_t>(bytes)};
  if (run_->file_->ReadAt(first_ * width, bytes, buffer_.data()).ValueOr(0) != bytes) ThrowDamaged();
  for (int64_t at = 0, step = Run::kBlockEntries * width; at < bytes; at += step) {
    if (ChecksumOf(window_.substr(at, step)) != run_->blocks_[block++].checksum) ThrowDamaged();
  }
}

void RunCursor::Seek(const Hash& hash) {
  const auto is_below = [&](int64_t index) {
    return Hash::At(&window_[(index - first_) * run_->width_]) < hash;
  };
  while (!done() && is_below(end_ - 1)) {
    index_ = end_;
    if (done()) return;
    const auto later = std::span(run_->blocks_).subspan(end_ / Run::kBlockEntries + 1);
    const auto beyond = std::ranges::lower_bound(later, hash.high, {}, &Run::Block::first_high);
    Load(end_ / Run::kBlockEntries + (beyond - later.begin()));
  }
  // The next hash of a large batch is close by.
  int64_t step = 1;
  for (; index_ + step < end_ && is_below(index_ + step - 1); step *= 2) index_ += step;
  const auto near = std::views::iota(index_, std::min(index_ + step, end_));
  index_ += std::ranges::partition_point(near, is_below) - near.begin();
}

MergingCursor::MergingCursor(const std::vector<RunPointer>& runs) {
  cursors_.reserve(runs.size());
  for (const RunPointer& run : runs) {
    const RunCursor& cursor = cursors_.emplace_back(run);
    if (!cursor.done()) heap_.emplace_back(cursor.hash(), cursors_.size() - 1);
  }
  std::ranges::sort(heap_);
}

void MergingCursor::Next() {
  RunCursor& cursor = cursors_[run()];
  cursor.Next();
  if (cursor.done()) {
    heap_[0] = heap_.back();
    heap_.pop_back();
  } else {
    heap_[0].first = cursor.hash();
  }
  for (size_t at = 0, child = 1; child < heap_.size(); at = child, child = 2 * at + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1] < heap_[child]) ++child;
    if (heap_[at] < heap_[child]) return;
    std::swap(heap_[at], heap_[child]);
  }
}

}  // namespace lakepipe::keys

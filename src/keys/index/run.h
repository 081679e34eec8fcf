#pragma once

#include <memory>
#include <string>
#include <vector>

#include "keys/index/hash.h"

namespace arrow::io {
class FileOutputStream;
class ReadableFile;
}  // namespace arrow::io

// Sorted runs: entries of one width that start with a Hash, in its order, in memory or in a local file. A
// file is never synced, so each block is held against its checksum, and a damaged one throws kCorrupt.
namespace lakepipe::keys {

// It never changes. Several threads may read it.
class Run {
 public:
  static constexpr int64_t kBlockEntries = 128;

  // What it takes to open a kept run again.
  struct Label {
    std::string name;
    int64_t entries = 0;
    uint64_t checksum = 0;
  };

  // Throws kCorrupt or kStorage.
  static std::shared_ptr<const Run> Open(const std::string& folder, const Label& label, size_t width);

  size_t width() const { return width_; }
  int64_t size() const { return label_.entries; }
  int64_t bytes() const { return size() * static_cast<int64_t>(width_); }
  int64_t memory_bytes() const { return std::ssize(memory_); }
  // Its name is empty unless it is a file that is kept.
  const Label& label() const { return label_; }

 private:
  friend class RunCursor;
  friend class RunWriter;

  struct Block {
    uint64_t first_high = 0;
    uint64_t checksum = 0;
  };

  size_t width_ = 0;
  Label label_;
  std::string memory_;
  std::shared_ptr<arrow::io::ReadableFile> file_;
  std::vector<Block> blocks_;  // Of a file, which ends with them.
};

using RunPointer = std::shared_ptr<const Run>;

// Where entries go that are more than memory should hold.
struct Spill {
  std::string folder;
  int64_t after_bytes = 0;
  bool is_kept = false;  // Otherwise the file has no name, and goes with its run.
};

// Not thread-safe.
class RunWriter {
 public:
  RunWriter(size_t width, Spill spill);
  RunWriter(const RunWriter&) = delete;
  RunWriter& operator=(const RunWriter&) = delete;
  ~RunWriter();

  // No entry before it has a greater hash.
  void Add(const char* entry) {
    run_->memory_.append(entry, run_->width_);
    ++run_->label_.entries;
    if (run_->size() % Run::kBlockEntries == 0 && run_->memory_bytes() > flush_bytes_) Flush();
  }
  RunPointer Finish();

 private:
  void Flush();

  Spill spill_;
  int64_t flush_bytes_;
  std::shared_ptr<Run> run_;
  std::string path_;
  std::shared_ptr<arrow::io::FileOutputStream> file_;
};

// Goes forward through a run. Not thread-safe.
class RunCursor {
 public:
  explicit RunCursor(RunPointer run);

  bool done() const { return index_ == run_->size(); }
  // Good until the cursor moves.
  const char* entry() const { return window_.data() + (index_ - first_) * run_->width_; }
  Hash hash() const { return Hash::At(entry()); }

  void Next() {
    if (++index_ == end_ && !done()) Load(index_ / Run::kBlockEntries);
  }
  // To the first entry from here on that is not below `hash`.
  void Seek(const Hash& hash);

 private:
  void Load(int64_t block);

  RunPointer run_;
  std::vector<char> buffer_;
  std::string_view window_;
  int64_t first_ = 0;  // The entries in the window.
  int64_t end_ = 0;
  int64_t index_ = 0;
  int64_t blocks_per_read_ = 1;
};

// Goes through several runs as if they were one. Of equal hashes, the earlier run's come first.
class MergingCursor {
 public:
  explicit MergingCursor(const std::vector<RunPointer>& runs);

  bool done() const { return heap_.empty(); }
  const Hash& hash() const { return heap_[0].first; }
  size_t run() const { return heap_[0].second; }
  const char* entry() const { return cursors_[run()].entry(); }
  void Next();

 private:
  std::vector<RunCursor> cursors_;
  std::vector<std::pair<Hash, size_t>> heap_;  // The least comes first.
};

}  // namespace lakepipe::keys

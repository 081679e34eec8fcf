#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace lakepipe::kafka {

// Counts a partition's changes of leader.
enum class LeaderEpoch : int32_t { kUnknown = -1 };

// Null differs from empty.
using Bytes = std::optional<std::string_view>;

struct Header {
  std::string_view name;
  Bytes value;
};

// Points into the RecordBuffer that holds it.
struct Record {
  int64_t offset = 0;
  int64_t timestamp_ms = -1;
  int32_t partition = 0;
  LeaderEpoch leader_epoch = LeaderEpoch::kUnknown;
  bool log_append_time = false;
  Bytes key;
  Bytes value;
  std::span<const Header> headers;
};

// Records of one topic, with their bytes. Its memory is used again after Clear().
class RecordBuffer {
 public:
  // So many readable bytes follow every key and value, for vector instructions that read ahead.
  static constexpr size_t kPadding = 64;

  // Memory that a reader fills, and that lasts as long as any buffer has records in it.
  using SharedBlock = std::shared_ptr<char[]>;  // NOLINT(*-avoid-c-arrays): the only form that is not zeroed.
  static SharedBlock NewSharedBlock(size_t size);

  // Copies everything that `record` points to.
  void Add(const Record& record);
  // An empty record, for the caller to point at `size` bytes of `block`.
  Record& AddShared(const SharedBlock& block, size_t size) {
    if (shared_.empty() || shared_.back() != block) [[unlikely]] {
      Share(block);
    }
    bytes_ += size;
    return records_.emplace_back();
  }
  std::span<Header> NewHeaders(size_t count);
  void Clear();

  std::vector<Record>& records() { return records_; }
  const std::vector<Record>& records() const { return records_; }
  size_t bytes() const { return bytes_ + records_.size() * sizeof(Record); }

 private:
  char* Allocate(size_t size);
  void Share(const SharedBlock& block);
  void Copy(const Bytes& from, Bytes& to);

  std::vector<Record> records_;
  std::vector<std::vector<char>> blocks_;
  std::vector<SharedBlock> shared_;
  size_t block_ = 0;
  size_t used_in_block_ = 0;
  size_t bytes_ = 0;
  size_t last_count_ = 0;
};

}  // namespace lakepipe::kafka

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

  // Copies everything that `record` points to.
  void Add(const Record& record);
  void Clear();

  std::vector<Record>& records() { return records_; }
  const std::vector<Record>& records() const { return records_; }
  size_t bytes() const { return bytes_ + records_.size() * sizeof(Record); }

 private:
  char* Allocate(size_t size);
  void Copy(const Bytes& from, Bytes& to);

  std::vector<Record> records_;
  std::vector<std::vector<char>> blocks_;
  size_t block_ = 0;
  size_t used_in_block_ = 0;
  size_t bytes_ = 0;
  size_t last_count_ = 0;
};

}  // namespace lakepipe::kafka

#include "kafka/record.h"

#include <algorithm>
#include <mutex>

namespace lakepipe::kafka {
namespace {

constexpr size_t kBlockBytes = size_t{64} * 1024;
constexpr size_t kBlocksKept = 256;

// Shared, so that a buffer which waits for its turn holds nothing.
std::mutex spare_mutex;
std::vector<std::vector<char>> spare_blocks;

std::vector<char> NewBlock(size_t size) {
  std::unique_lock lock(spare_mutex);
  if (size > kBlockBytes || spare_blocks.empty()) {
    lock.unlock();
    return std::vector<char>(std::max(kBlockBytes, size));
  }
  std::vector<char> block = std::move(spare_blocks.back());
  spare_blocks.pop_back();
  return block;
}

}  // namespace

char* RecordBuffer::Allocate(size_t size) {
  size = (size + alignof(Header) - 1) & ~(alignof(Header) - 1);
  while (block_ < blocks_.size() && used_in_block_ + size + kPadding > blocks_[block_].size()) {
    ++block_;
    used_in_block_ = 0;
  }
  if (block_ == blocks_.size()) blocks_.push_back(NewBlock(size + kPadding));
  char* start = blocks_[block_].data() + used_in_block_;
  used_in_block_ += size;
  bytes_ += size;
  return start;
}

// Field by field here and below: copying a whole struct that was just written in parts stalls the processor.
[[gnu::always_inline]] inline void RecordBuffer::Copy(const Bytes& from, Bytes& to) {
  if (!from) return;
  char* copy = Allocate(from->size());
  std::copy_n(from->data(), from->size(), copy);
  to.emplace(copy, from->size());
}

void RecordBuffer::Add(const Record& record) {
  if (records_.empty()) records_.reserve(last_count_);
  Record& added = records_.emplace_back(record.offset, record.timestamp_ms, record.partition,
                                        record.leader_epoch, record.log_append_time);
  Copy(record.key, added.key);
  Copy(record.value, added.value);
  if (record.headers.empty()) return;
  const std::span<Header> headers = NewHeaders(record.headers.size());
  for (size_t i = 0; i < headers.size(); ++i) {
    Bytes name;
    Copy(record.headers[i].name, name);
    headers[i].name = *name;
    Copy(record.headers[i].value, headers[i].value);
  }
  added.headers = headers;
}

std::span<Header> RecordBuffer::NewHeaders(size_t count) {
  auto* headers = reinterpret_cast<Header*>(Allocate(count * sizeof(Header)));
  std::uninitialized_default_construct_n(headers, count);
  return {headers, count};
}

RecordBuffer::SharedBlock RecordBuffer::NewSharedBlock(size_t size) {
  return std::make_unique_for_overwrite<char[]>(size + kPadding);  // NOLINT(*-avoid-c-arrays)
}

void RecordBuffer::Share(const SharedBlock& block) {
  if (records_.empty()) records_.reserve(last_count_);
  shared_.push_back(block);
}

void RecordBuffer::Clear() {
  last_count_ = records_.size();
  records_ = std::vector<Record>();
  {
    const std::scoped_lock lock(spare_mutex);
    for (auto& block : blocks_) {
      if (block.size() == kBlockBytes && spare_blocks.size() < kBlocksKept)
        spare_blocks.push_back(std::move(block));
    }
  }
  blocks_.clear();
  shared_.clear();
  block_ = used_in_block_ = bytes_ = 0;
}

}  // namespace lakepipe::kafka

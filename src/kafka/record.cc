#include "kafka/record.h"

#include <algorithm>

namespace lakepipe::kafka {
namespace {

constexpr size_t kBlockBytes = size_t{64} * 1024;
constexpr size_t kBlocksKept = 64;

}  // namespace

char* RecordBuffer::Allocate(size_t size) {
  size = (size + alignof(Header) - 1) & ~(alignof(Header) - 1);
  while (block_ < blocks_.size() && used_in_block_ + size + kPadding > blocks_[block_].size()) {
    ++block_;
    used_in_block_ = 0;
  }
  if (block_ == blocks_.size()) blocks_.emplace_back(std::max(kBlockBytes, size + kPadding));
  char* start = blocks_[block_].data() + used_in_block_;
  used_in_block_ += size;
  bytes_ += size;
  return start;
}

Bytes RecordBuffer::Copy(Bytes bytes) {
  if (!bytes) return bytes;
  char* copy = Allocate(bytes->size());
  std::ranges::copy(*bytes, copy);
  return std::string_view(copy, bytes->size());
}

void RecordBuffer::Add(const Record& record) {
  Record& added = records_.emplace_back(record);
  added.key = Copy(record.key);
  added.value = Copy(record.value);
  if (record.headers.empty()) return;
  auto* headers = reinterpret_cast<Header*>(Allocate(record.headers.size_bytes()));
  for (size_t i = 0; i < record.headers.size(); ++i) {
    std::construct_at(headers + i, *Copy(record.headers[i].name), Copy(record.headers[i].value));
  }
  added.headers = {headers, record.headers.size()};
}

void RecordBuffer::Clear() {
  records_.clear();
  std::erase_if(blocks_, [](const auto& block) { return block.size() > kBlockBytes; });
  blocks_.resize(std::min(blocks_.size(), kBlocksKept));
  block_ = used_in_block_ = bytes_ = 0;
}

}  // namespace lakepipe::kafka

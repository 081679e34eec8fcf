#pragma once

#include <absl/hash/hash.h>

#include <array>
#include <cstring>
#include <string>
#include <vector>

namespace lakepipe::iceberg {

// Numbers the distinct values of a column chunk, and keeps them as its dictionary page holds them.
class Dictionary {
 public:
  static constexpr int kUnknown = -1;
  static constexpr size_t kShortBytes = 16;

  // All of a short value, or a long one's hash. Values of fixed width are told apart by their bits.
  struct Key {
    uint64_t first = 0;
    uint64_t second = 0;
    uint32_t size = 0;
  };

  explicit Dictionary(bool has_lengths) : has_lengths_(has_lengths) {}

  // `has_slack` says that kShortBytes can be read from the value's start, which spares a branch on its size.
  [[gnu::always_inline]] static Key KeyOf(std::string_view value, bool has_slack) {
    static constexpr std::array<uint64_t, 4> kMasks = {UINT64_MAX, UINT64_MAX, 0, 0};
    const auto size = static_cast<uint32_t>(value.size());
    if (size > kShortBytes) return {absl::HashOf(value), 0, size};
    std::array<uint64_t, 2> words{};
    if (!has_slack) {
      value.copy(reinterpret_cast<char*>(words.data()), size);
      return {words[0], words[1], size};
    }
    std::array<uint64_t, 2> mask{};
    std::memcpy(words.data(), value.data(), kShortBytes);
    std::memcpy(mask.data(), reinterpret_cast<const char*>(kMasks.data()) + kShortBytes - size, kShortBytes);
    return {words[0] & mask[0], words[1] & mask[1], size};
  }

  [[gnu::always_inline]] int Find(const Key& key, std::string_view value) const {
    for (size_t at = PlaceOf(key);; at = (at + 1) & (slots_.size() - 1)) {
      const int code = slots_[at] - 1;
      if (code == kUnknown) return kUnknown;
      const Entry& entry = entries_[code];
      const bool has_key =
          ((entry.first ^ key.first) | (entry.second ^ key.second) | (entry.size ^ key.size)) == 0;
      if (has_key && (key.size <= kShortBytes || ValueOf(code) == value)) [[likely]]
        return code;
    }
  }

  bool HasRoomFor(std::string_view value) const {
    return entries_.size() < UINT16_MAX && page_.size() + value.size() <= kMostBytes;
  }
  // Returns its code.
  int Add(const Key& key, std::string_view value);

  int size() const { return static_cast<int>(entries_.size()); }
  std::string_view ValueOf(int code) const {
    return {page_.data() + entries_[code].offset, entries_[code].size};
  }
  const std::string& page() const { return page_; }
  size_t memory_bytes() const {
    return page_.capacity() + entries_.capacity() * sizeof(Entry) + slots_.size() * sizeof(uint16_t);
  }

 private:
  static constexpr size_t kMostBytes = size_t{1} << 20;

  struct Entry {
    uint64_t first;
    uint64_t second;
    uint32_t size;
    uint32_t offset;  // In the page.
  };

  size_t PlaceOf(const Key& key) const {
    constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
    constexpr uint64_t kOtherOdd = 0xC2B2AE3D27D4EB4F;
    const __uint128_t product =
        __uint128_t{key.first ^ seed_} * kOdd + __uint128_t{key.second + key.size} * kOtherOdd;
    return (static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product)) * kOdd >> shift_;
  }
  void Place(int code);

  bool has_lengths_;
  uint64_t seed_ = absl::HashOf(has_lengths_);  // Differs from process to process.
  int shift_ = 58;
  std::vector<uint16_t> slots_ = std::vector<uint16_t>(size_t{1} << (64 - shift_));  // A code plus one.
  std::vector<Entry> entries_;
  std::string page_;
};

// As Parquet's plain encoding has it, except that a boolean takes a byte.
[[gnu::always_inline]] inline void AppendPlain(std::string_view value, bool with_length, std::string& out) {
  const auto length = static_cast<uint32_t>(value.size());
  if (with_length) out.append(reinterpret_cast<const char*>(&length), sizeof length);
  out.append(value);
}

}  // namespace lakepipe::iceberg

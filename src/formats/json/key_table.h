#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

namespace lakepipe::formats {

// Remembers a number for each of an object's keys, as they are spelt. A key of up to 16 bytes is found by a
// multiplication and two comparisons. 16 readable bytes must follow every key.
class KeyTable {
 public:
  static constexpr int kUnknown = INT32_MIN;

  [[gnu::always_inline]] int Find(std::string_view key) const {
    const Head head = HeadOf(key);
    for (size_t at = PlaceOf(head);; at = (at + 1) & mask_) {
      const Slot& slot = slots_[at];
      if (slot.head == head && (key.size() <= kHeadBytes || long_keys_[slot.long_key] == key)) [[likely]]
        return slot.number;
      if (slot.number == kUnknown) return kUnknown;
    }
  }

  // Does nothing once it is full, as it would be soon where the keys are data.
  void Add(std::string_view key, int number) {
    if (count_ == kMostKeys || key.size() > kLongestKey) return;
    if (++count_ * kSlotsPerKey > slots_.size()) Grow();
    Insert({HeadOf(key), number, static_cast<uint32_t>(long_keys_.size())});
    if (key.size() > kHeadBytes) long_keys_.emplace_back(key);
  }

 private:
  static constexpr size_t kHeadBytes = 16;
  static constexpr size_t kLongestKey = 256;
  static constexpr size_t kMostKeys = 4096;
  static constexpr size_t kSlotsPerKey = 4;

  // All of a short key, and both ends of a long one.
  struct Head {
    uint64_t first = 0;
    uint64_t second = 0;
    size_t size = 0;
    bool operator==(const Head& other) const {
      return ((first ^ other.first) | (second ^ other.second) | (size ^ other.size)) == 0;
    }
  };
  struct Slot {
    Head head;
    int number = kUnknown;
    uint32_t long_key = 0;
  };

  static uint64_t Word(const char* bytes) {
    uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word;
  }

  [[gnu::always_inline]] static Head HeadOf(std::string_view key) {
    // Read from its right place, this keeps as many bytes as the key has.
    static constexpr std::string_view kMasks(
        "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF"
        "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0",
        2 * kHeadBytes);
    const size_t kept = std::min(key.size(), kHeadBytes);
    const char* mask = kMasks.data() + kHeadBytes - kept;
    return {Word(key.data()) & Word(mask), Word(key.data() + 8 + key.size() - kept) & Word(mask + 8),
            key.size()};
  }

  size_t PlaceOf(const Head& head) const {
    constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
    constexpr uint64_t kOtherOdd = 0xC2B2AE3D27D4EB4F;
    return ((head.first * kOdd + (head.second + head.size) * kOtherOdd) >> 48) & mask_;
  }

  void Insert(const Slot& slot) {
    size_t at = PlaceOf(slot.head);
    while (slots_[at].number != kUnknown) at = (at + 1) & mask_;
    slots_[at] = slot;
  }

  void Grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    mask_ = slots_.size() - 1;
    for (const Slot& slot : old) {
      if (slot.number != kUnknown) Insert(slot);
    }
  }

  std::vector<Slot> slots_{16};
  size_t mask_ = slots_.size() - 1;
  size_t count_ = 0;
  std::vector<std::string> long_keys_;
};

}  // namespace lakepipe::formats

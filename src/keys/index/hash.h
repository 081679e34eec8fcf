#pragma once

#include <compare>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace lakepipe::keys {

// Stands for a key. With 128 bits, two of a billion keys share one with a chance of about 1 in 10^21.
struct Hash {
  uint64_t high = 0;
  uint64_t low = 0;

  // XXH3, whose values are stored and must never change.
  static Hash Of(std::string_view bytes);
  static Hash At(const char* bytes) {
    Hash hash;
    std::memcpy(&hash, bytes, sizeof hash);
    return hash;
  }

  bool is_set() const { return *this != Hash(); }
  auto operator<=>(const Hash&) const = default;
};

}  // namespace lakepipe::keys

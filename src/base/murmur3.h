#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

// The hash that Iceberg's buckets and Spark's hash() are defined by.
namespace lakepipe {

// Spark's hash() mixes each byte after the last whole word as a word of its own.
enum class Murmur3Tail { kStandard, kSpark };

// The 32-bit x86 variant.
inline int32_t Murmur3(std::string_view bytes, uint32_t seed = 0, Murmur3Tail tail = Murmur3Tail::kStandard) {
  uint32_t hash = seed;
  for (std::string_view rest = bytes; !rest.empty();) {
    const bool single = rest.size() < 4 && tail == Murmur3Tail::kSpark;
    const size_t taken = single ? 1 : rest.size() < 4 ? rest.size() : 4;
    uint32_t word = 0;
    std::memcpy(&word, rest.data(), taken);
    if (single && word >= 0x80) word |= 0xFFFFFF00U;
    hash ^= std::rotl(word * 0xCC9E2D51U, 15) * 0x1B873593U;
    if (single || taken == 4) hash = std::rotl(hash, 13) * 5 + 0xE6546B64U;
    rest.remove_prefix(taken);
  }
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ (hash >> 16)) * 0x85EBCA6BU;
  hash = (hash ^ (hash >> 13)) * 0xC2B2AE35U;
  return static_cast<int32_t>(hash ^ (hash >> 16));
}

}  // namespace lakepipe

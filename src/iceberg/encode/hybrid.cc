#include "iceberg/encode/hybrid.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace lakepipe::iceberg {
namespace {

constexpr size_t kGroupValues = 8;
// As many as other writers put behind one header.
constexpr size_t kMostGroups = 63;
// A shorter run is not worth the two headers that it costs.
constexpr size_t kLeastRunBits = 64;
// Packing writes whole words.
constexpr size_t kSlackBytes = 2 * sizeof(uint64_t);

char* PutVarint(uint64_t value, char* out) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out = static_cast<char>(value);
  return out + 1;
}

uint64_t PackFour(const uint16_t* values, int bit_width) {
  return values[0] | uint64_t{values[1]} << bit_width | uint64_t{values[2]} << 2 * bit_width |
         uint64_t{values[3]} << 3 * bit_width;
}

char* PutGroup(const uint16_t* values, int bit_width, char* out) {
  const __uint128_t packed = PackFour(values, bit_width) | __uint128_t{PackFour(values + 4, bit_width)}
                                                               << 4 * bit_width;
  std::memcpy(out, &packed, sizeof packed);
  return out + bit_width;
}

// Only the last of a page may end inside a group.
char* PutPacked(std::span<const uint16_t> values, int bit_width, char* out) {
  while (!values.empty()) {
    const size_t count = std::min(values.size(), kMostGroups * kGroupValues);
    out = PutVarint((count + kGroupValues - 1) / kGroupValues << 1 | 1, out);
    size_t at = 0;
    for (; at + kGroupValues <= count; at += kGroupValues) out = PutGroup(&values[at], bit_width, out);
    if (at < count) {
      std::array<uint16_t, kGroupValues> last{};
      std::ranges::copy(values.subspan(at), last.begin());
      out = PutGroup(last.data(), bit_width, out);
    }
    values = values.subspan(count);
  }
  return out;
}

char* PutRun(uint16_t value, size_t count, int bit_width, char* out) {
  out = PutVarint(count << 1, out);
  std::memcpy(out, &value, sizeof value);
  return out + (bit_width + 7) / 8;
}

// How many values at the start are the same as the first, in whole groups.
size_t RunAt(std::span<const uint16_t> values) {
  const uint64_t four = values[0] * 0x0001'0001'0001'0001ULL;
  size_t count = 0;
  for (std::array<uint64_t, 2> group{}; count + kGroupValues <= values.size(); count += kGroupValues) {
    std::memcpy(group.data(), &values[count], sizeof group);
    if (((group[0] ^ four) | (group[1] ^ four)) != 0) break;
  }
  return count;
}

}  // namespace

void AppendHybrid(std::span<const uint16_t> values, int bit_width, std::string& out) {
  constexpr size_t kMostHeaderBytes = 3;
  const size_t start = out.size();
  out.resize_and_overwrite(
      start + (values.size() / kGroupValues + 2) * (bit_width + kMostHeaderBytes) + kSlackBytes,
      [&](char* bytes, size_t) {
        char* next = bytes + start;
        size_t unwritten = 0;
        for (size_t at = 0; at < values.size();) {
          size_t run = RunAt(values.subspan(at));
          if (run * bit_width < kLeastRunBits) {
            at += std::max(run, kGroupValues);
            continue;
          }
          while (at + run < values.size() && values[at + run] == values[at]) ++run;
          next = PutPacked(values.subspan(unwritten, at - unwritten), bit_width, next);
          next = PutRun(values[at], run, bit_width, next);
          unwritten = at += run;
        }
        return PutPacked(values.subspan(unwritten), bit_width, next) - bytes;
      });
}

}  // namespace lakepipe::iceberg

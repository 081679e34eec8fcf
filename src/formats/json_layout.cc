#include "formats/json_layout.h"

#include <algorithm>
#include <bit>

#include "base/text.h"

namespace lakepipe::formats {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t EachByte(uint8_t byte) { return uint64_t{0x0101010101010101} * byte; }
constexpr uint64_t kHighBits = EachByte(0x80);

// Sets the high bit of the first byte that is below `limit`, and perhaps of later ones.
constexpr uint64_t Below(uint64_t word, uint8_t limit) {
  return (word - EachByte(limit)) & ~word & kHighBits;
}

// The scanners look at eight bytes at a time, so they may stop a little past `end`.
[[gnu::always_inline]] inline const char* SkipPlainText(const char* at, const char* end, uint64_t& seen) {
  for (; at < end; at += sizeof(uint64_t)) {
    const uint64_t word = LoadWord(at);
    seen |= word;
    // The mask moves the quote to just above the control characters, so that one test finds both.
    const uint64_t stops = Below(word ^ EachByte(0x02), 0x21) | Below(word ^ EachByte('\\'), 1);
    if (stops != 0) return at + std::countr_zero(stops) / 8;
  }
  return at;
}

// Null unless there is at least one.
[[gnu::always_inline]] inline const char* SkipDigits(const char* at, const char* end) {
  if (at >= end || !IsDigit(*at)) return nullptr;
  for (; at < end; at += sizeof(uint64_t)) {
    const uint64_t word = LoadWord(at) ^ EachByte('0');
    const uint64_t others = ((word + EachByte(0x80 - 10)) | word) & kHighBits;
    if (others != 0) return at + std::countr_zero(others) / 8;
  }
  return at;
}

[[gnu::always_inline]] inline const char* SkipNumber(const char* at, const char* end) {
  if (*at == '-') ++at;
  at = *at == '0' ? at + 1 : SkipDigits(at, end);
  if (at != nullptr && *at == '.') at = SkipDigits(at + 1, end);
  if (at == nullptr || (*at | 0x20) != 'e') return at;
  return SkipDigits(at + (at[1] == '+' || at[1] == '-' ? 2 : 1), end);
}

// Returns what follows the scalar, or null. A string with an escape is left to the parser.
[[gnu::always_inline]] inline const char* ReadScalar(const char* at, const char* end, uint64_t& seen,
                                                     JsonValue& out) {
  const char* after = nullptr;
  if (*at == '"') {
    after = SkipPlainText(at + 1, end, seen);
    if (*after != '"') return nullptr;
    out = {JsonValue::kString, {at, after + 1}, {at + 1, after}};
    return after + 1;
  }
  auto kind = JsonValue::kNumber;
  if (*at < 'f') {
    after = SkipNumber(at, end);
  } else if (std::memcmp(at, "false", 5) == 0) {
    kind = JsonValue::kBoolean;
    after = at + 5;
  } else if (std::memcmp(at, "true", 4) == 0 || std::memcmp(at, "null", 4) == 0) {
    kind = *at == 't' ? JsonValue::kBoolean : JsonValue::kNull;
    after = at + 4;
  }
  if (after != nullptr) out = {kind, {at, after}, {at, after}};
  return after;
}

}  // namespace

JsonLayout::Place JsonLayout::PlaceOf(const char* learnt) const {
  const auto gap =
      std::ranges::upper_bound(gaps_, learnt, {}, [](const Gap& one) { return one.text.data(); }) - 1;
  return {static_cast<size_t>(gap - gaps_.begin()), static_cast<size_t>(learnt - gap->text.data())};
}

void JsonLayout::Learn(std::string_view text, const std::vector<JsonNode>& tree) {
  text_.assign(text).append(sizeof(uint64_t), ' ');
  const auto own = [&](std::string_view part) {
    return part.empty() ? "" : std::string_view(text_).substr(part.data() - text.data(), part.size());
  };
  tree_ = tree;
  gaps_.clear();
  containers_.clear();
  const char* at = text_.data();
  for (JsonNode& node : tree_) {
    node.key = own(node.key);
    node.value.raw = own(node.value.raw);
    if (node.value.kind >= JsonValue::kArray) continue;
    gaps_.push_back({{at, node.value.raw.data()}, &node.value});
    at = node.value.raw.end();
  }
  gaps_.push_back({{at, own(text).end()}});
  for (JsonNode& node : tree_) {
    if (node.value.kind >= JsonValue::kArray)
      containers_.push_back({&node.value, PlaceOf(node.value.raw.begin()), PlaceOf(node.value.raw.end())});
  }
}

bool JsonLayout::Match(std::string_view text) {
  const char* at = text.begin();
  const char* const end = text.end();
  uint64_t seen = 0;
  for (Gap& gap : gaps_) {
    if (end - at < std::ssize(gap.text) || !SameBytes(at, gap.text.data(), gap.text.size())) return false;
    gap.found = at;
    at += gap.text.size();
    if (gap.scalar != nullptr && (at = ReadScalar(at, end, seen, *gap.scalar)) == nullptr) return false;
  }
  if (at != end || ((seen & kHighBits) != 0 && !IsUtf8(text))) return false;
  for (const auto& [value, from, to] : containers_)
    value->raw = value->text = {gaps_[from.gap].found + from.offset, gaps_[to.gap].found + to.offset};
  return true;
}

}  // namespace lakepipe::formats

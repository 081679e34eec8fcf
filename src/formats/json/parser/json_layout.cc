#include "formats/json/parser/json_layout.h"

#include <algorithm>
#include <cstring>
#include <experimental/simd>

#include "base/text.h"

namespace lakepipe::formats {
namespace {

namespace simd = std::experimental;
using Block = simd::simd<signed char, simd::simd_abi::deduce_t<signed char, 16>>;

[[gnu::always_inline]] inline Block LoadBlock(const char* bytes) {
  return {reinterpret_cast<const signed char*>(bytes), simd::element_aligned};
}
[[gnu::always_inline]] inline Block Each(char byte) { return static_cast<signed char>(byte); }

// Both have padding after them.
[[gnu::always_inline]] inline bool StartsWith(const char* text, std::string_view start) {
  for (size_t at = 0; at < start.size(); at += Block::size()) {
    const auto differs = LoadBlock(text + at) != LoadBlock(start.data() + at);
    if (simd::any_of(differs)) return at + simd::find_first_set(differs) >= start.size();
  }
  return true;
}

// The scanners look at a block at a time, so they may stop a little past `end`.
[[gnu::always_inline]] inline const char* SkipPlainText(const char* at, const char* end, Block& seen) {
  for (; at < end; at += Block::size()) {
    const Block block = LoadBlock(at);
    seen |= block;
    const auto stops = block == Each('"') || block == Each('\\') || (block & Each(~0x1F)) == Each(0);
    if (simd::any_of(stops)) return at + simd::find_first_set(stops);
  }
  return at;
}

// Null unless there is at least one.
[[gnu::always_inline]] inline const char* SkipDigits(const char* at, const char* end) {
  if (at >= end || !IsDigit(*at)) return nullptr;
  for (; at < end; at += Block::size()) {
    const Block block = LoadBlock(at);
    const auto others = block < Each('0') || block > Each('9');
    if (simd::any_of(others)) return at + simd::find_first_set(others);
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

// `stop` is the first backslash of the string at `at`. Its text goes to `spare`, which moves on. A \u is left
// to the parser.
[[gnu::noinline]] const char* ReadEscapedString(const char* at, const char* stop, const char* end,
                                                char*& spare, JsonValue& out) {
  constexpr std::string_view kLetters = R"("\/bfnrt)";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  const char* const text = spare;
  Block seen = Each(0);
  for (const char* plain = at + 1; stop < end; stop = SkipPlainText(plain = stop + 2, end, seen)) {
    spare = std::copy(plain, stop, spare);
    if (*stop == '"') {
      out = {JsonValue::kString, {at, stop + 1}, {text, spare}};
      return simd::none_of(seen < Each(0)) || IsUtf8(out.text) ? stop + 1 : nullptr;
    }
    const auto* letter = std::ranges::find(kLetters, stop[1]);
    if (*stop != '\\' || letter == kLetters.end()) break;
    *spare++ = kMeanings[letter - kLetters.begin()];
  }
  return nullptr;
}

// Returns what follows the scalar, or null.
[[gnu::always_inline]] inline const char* ReadScalar(const char* at, const char* end, Block& seen,
                                                     char*& spare, JsonValue& out) {
  const char* after = nullptr;
  if (*at == '"') {
    after = SkipPlainText(at + 1, end, seen);
    if (*after != '"') return ReadEscapedString(at, after, end, spare, out);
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

bool JsonLayout::CanLearn(std::string_view text, const std::vector<JsonNode>& tree) {
  // A key with an escape lies in the parser's buffer.
  const auto is_in_text = [&](const JsonNode& node) {
    return node.key.empty() ||
           (std::less_equal()(text.begin(), node.key.data()) && std::less()(node.key.data(), text.end()));
  };
  return tree[0].value.is_container() && text.size() <= kMaxBytes && std::ranges::all_of(tree, is_in_text);
}

void JsonLayout::Learn(std::string_view text, const std::vector<JsonNode>& tree) {
  text_.assign(text).append(Block::size(), ' ');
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
    if (node.value.is_container()) continue;
    gaps_.push_back({{at, node.value.raw.data()}, &node.value});
    at = node.value.raw.end();
  }
  gaps_.push_back({{at, own(text).end()}});
  for (JsonNode& node : tree_) {
    if (node.value.is_container())
      containers_.push_back({&node.value, PlaceOf(node.value.raw.begin()), PlaceOf(node.value.raw.end())});
  }
}

bool JsonLayout::Match(std::string_view text) {
  const char* at = text.begin();
  const char* const end = text.end();
  if (const size_t room = text.size() + JsonReader::kPadding; unescaped_.size() < room)
    unescaped_.resize(room);
  char* spare = unescaped_.data();
  Block seen = Each(0);
  for (Gap& gap : gaps_) {
    if (end - at < std::ssize(gap.text) || !StartsWith(at, gap.text)) return false;
    gap.found = at;
    at += gap.text.size();
    if (gap.scalar != nullptr && (at = ReadScalar(at, end, seen, spare, *gap.scalar)) == nullptr)
      return false;
  }
  if (at != end || (simd::any_of(seen < Each(0)) && !IsUtf8(text))) return false;
  for (const auto& [value, from, to] : containers_)
    value->raw = value->text = {gaps_[from.gap].found + from.offset, gaps_[to.gap].found + to.offset};
  return true;
}

}  // namespace lakepipe::formats

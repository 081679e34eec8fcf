#pragma once

#include <cstring>
#include <experimental/simd>

#include "base/text.h"
#include "formats/json/parser/json_reader.h"

namespace lakepipe::formats {

// Reads and checks JSON's tokens for the quick paths, which leave whatever it refuses to JsonReader. Each
// method takes where a token begins, and returns what follows it, or null. They look at a block at a time, so
// they may stop a little past the end; the caller checks that.
class JsonScanner {
 public:
  using Block = std::experimental::simd<signed char, std::experimental::simd_abi::deduce_t<signed char, 16>>;

  // Both can be read to the end of a block.
  [[gnu::always_inline]] static bool StartsWith(const char* text, std::string_view start) {
    for (size_t at = 0; at < start.size(); at += Block::size()) {
      const auto differs = LoadBlock(text + at) != LoadBlock(start.data() + at);
      if (any_of(differs)) return at + find_first_set(differs) >= start.size();
    }
    return true;
  }

  // JsonReader::kPadding readable bytes follow the text, and so they do every string that is read from it.
  void Start(std::string_view text) {
    end_ = text.end();
    if (const size_t room = text.size() + JsonReader::kPadding; unescaped_.size() < room)
      unescaped_.resize(room);
    spare_ = unescaped_.data();
  }
  const char* end() const { return end_; }

  [[gnu::always_inline]] const char* SkipSpace(const char* at) const {
    while (*at <= ' ' && at < end_ && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        [[unlikely]] {
      ++at;
    }
    return at;
  }

  // `text` is good until the next Start().
  [[gnu::always_inline]] const char* ReadString(const char* quote, std::string_view& text) {
    const char* stop = SkipAscii(quote + 1);
    if (*stop != '"') [[unlikely]] {
      const char* after = ReadUnusualString(quote + 1, stop);
      text = unusual_;
      return after;
    }
    text = {quote + 1, stop};
    return stop + 1;
  }

  [[gnu::always_inline]] const char* SkipNumber(const char* at) const {
    if (*at == '-') ++at;
    at = *at == '0' ? at + 1 : SkipDigits(at);
    if (at != nullptr && *at == '.') at = SkipDigits(at + 1);
    if (at == nullptr || (*at | 0x20) != 'e') return at;
    return SkipDigits(at + (at[1] == '+' || at[1] == '-' ? 2 : 1));
  }

  [[gnu::always_inline]] const char* ReadScalar(const char* at, JsonValue& out) {
    const char* after = nullptr;
    if (*at == '"') {
      out.kind = JsonValue::kString;
      after = ReadString(at, out.text);
      if (after != nullptr) out.raw = {at, after};
      return after;
    }
    auto kind = JsonValue::kNumber;
    if (*at < 'f') {
      after = SkipNumber(at);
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

  // Any value that does not nest deeply.
  const char* ReadValue(const char* at, JsonValue& out, int depth = 0);

  // Calls `read` with the place of each element of the array, or of each key of the object, at `bracket`.
  template <typename Read>
  [[gnu::always_inline]] const char* ReadItems(const char* bracket, const Read& read) const {
    const char closing = *bracket == '[' ? ']' : '}';
    const char* at = SkipSpace(bracket + 1);
    if (*at == closing) return at + 1;
    while (at < end_ && (at = read(at)) != nullptr && at < end_) {
      at = SkipSpace(at);
      if (*at != ',') return *at == closing ? at + 1 : nullptr;
      at = SkipSpace(at + 1);
    }
    return nullptr;
  }

  // Returns where its value begins.
  [[gnu::always_inline]] const char* ReadKey(const char* at, std::string_view& key) {
    if (*at != '"' || (at = ReadString(at, key)) == nullptr || *(at = SkipSpace(at)) != ':') return nullptr;
    at = SkipSpace(at + 1);
    return at < end_ ? at : nullptr;
  }

 private:
  [[gnu::always_inline]] static Block LoadBlock(const char* bytes) {
    return {reinterpret_cast<const signed char*>(bytes), std::experimental::element_aligned};
  }
  [[gnu::always_inline]] static Block Each(char byte) { return static_cast<signed char>(byte); }

  // Up to a quote, a backslash, a control character or a byte beyond ASCII.
  [[gnu::always_inline]] const char* SkipAscii(const char* at) const {
    for (; at < end_; at += Block::size()) {
      const Block block = LoadBlock(at);
      const auto stops = block == Each('"') || block == Each('\\') || block < Each(' ');
      if (any_of(stops)) return at + find_first_set(stops);
    }
    return at;
  }

  // Null unless there is at least one.
  [[gnu::always_inline]] const char* SkipDigits(const char* at) const {
    if (at >= end_ || !IsDigit(*at)) return nullptr;
    for (; at < end_; at += Block::size()) {
      const Block block = LoadBlock(at);
      const auto others = block < Each('0') || block > Each('9');
      if (any_of(others)) return at + find_first_set(others);
    }
    return at;
  }

  // Its text, which begins at `plain` and is ASCII up to `stop`, goes to `unusual_`.
  const char* ReadUnusualString(const char* plain, const char* stop);
  const char* Unescape(const char* backslash);

  const char* end_ = nullptr;
  std::string unescaped_;
  char* spare_ = nullptr;  // In that.
  std::string_view unusual_;
};

}  // namespace lakepipe::formats

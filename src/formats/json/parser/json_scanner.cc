#include "formats/json/parser/json_scanner.h"

#include <algorithm>
#include <charconv>

namespace lakepipe::formats {
namespace {

// With the deepest column, this stays below limits::kJsonDepth.
constexpr int kDeepestSkip = 32;
constexpr size_t kUnitBytes = 6;

// The UTF-16 code unit that a \u escape gives. -1 if there is no such escape.
int CodeUnitAt(const char* at) {
  uint16_t unit = 0;
  const bool is_escape = at[0] == '\\' && at[1] == 'u' &&
                         std::from_chars(at + 2, at + kUnitBytes, unit, 16).ptr == at + kUnitBytes;
  return is_escape ? unit : -1;
}

}  // namespace

const char* JsonScanner::Unescape(const char* backslash) {
  constexpr std::string_view kLetters = R"("\/bfnrt)";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  if (const auto* letter = std::ranges::find(kLetters, backslash[1]); letter != kLetters.end()) {
    *spare_++ = kMeanings[letter - kLetters.begin()];
    return backslash + 2;
  }
  const int first = CodeUnitAt(backslash);
  const bool is_pair = first >= 0xD800 && first <= 0xDFFF;
  const int second = is_pair ? CodeUnitAt(backslash + kUnitBytes) : 0;
  if (first < 0 || (is_pair && (first > 0xDBFF || second < 0xDC00 || second > 0xDFFF))) return nullptr;
  std::string character;
  AppendCodePoint(character, is_pair ? 0x10000 + ((first - 0xD800) << 10) + (second - 0xDC00) : first);
  spare_ = std::ranges::copy(character, spare_).out;
  return backslash + (is_pair ? 2 : 1) * kUnitBytes;
}

const char* JsonScanner::ReadUnusualString(const char* plain, const char* stop) {
  const char* const text = spare_;
  bool is_ascii = true;
  while (stop < end_) {
    if (static_cast<signed char>(*stop) < 0) {
      is_ascii = false;
      while (stop < end_ && static_cast<signed char>(*stop) < 0) ++stop;
      stop = SkipAscii(stop);
      continue;
    }
    spare_ = std::copy(plain, stop, spare_);
    if (*stop == '"') {
      unusual_ = {text, spare_};
      return is_ascii || IsUtf8(unusual_) ? stop + 1 : nullptr;
    }
    if (*stop != '\\' || (plain = Unescape(stop)) == nullptr) break;
    stop = SkipAscii(plain);
  }
  return nullptr;
}

const char* JsonScanner::ReadValue(const char* at, JsonValue& out, int depth) {
  if (*at != '{' && *at != '[') return ReadScalar(at, out);
  if (depth == kDeepestSkip) return nullptr;
  const bool is_object = *at == '{';
  const char* after = ReadItems(at, [&](const char* item) {
    std::string_view key;
    if (is_object) item = ReadKey(item, key);
    return item == nullptr ? nullptr : ReadValue(item, out, depth + 1);
  });
  if (after != nullptr) out = {is_object ? JsonValue::kObject : JsonValue::kArray, {at, after}, {at, after}};
  return after;
}

}  // namespace lakepipe::formats

#include <unicode/casemap.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <utility>

#include "base/cancellation.h"
#include "base/error.h"
#include "query/native/native.h"

namespace lakepipe::query {
namespace {

std::string MapCase(std::string_view text, bool upper) {
  if (std::ranges::all_of(text, [](char c) { return (c & 0x80) == 0; }))
    return upper ? Upper(text) : Lower(text);
  std::string out;
  icu::StringByteSink<std::string> sink(&out);
  UErrorCode status = U_ZERO_ERROR;
  upper ? icu::CaseMap::utf8ToUpper("", 0, text, sink, nullptr, status)
        : icu::CaseMap::utf8ToLower("", 0, text, sink, nullptr, status);
  return out;
}

// In linear time. string_view::find may take the product of both lengths.
size_t FindPart(std::string_view text, std::string_view part, size_t from = 0) {
  if (from > text.size()) return std::string_view::npos;
  const void* found = memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

// Those that do not overlap.
size_t CountParts(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = 0; (at = FindPart(text, part, at)) != std::string_view::npos; at += part.size()) ++count;
  return count;
}

void Instr(NativeCall& call) {
  const size_t at = FindPart(call.Text(0), call.Text(1));
  call.ReturnInteger(at == std::string_view::npos ? 0 : CountCodePoints(call.Text(0).substr(0, at)) + 1);
}

void SplitPart(NativeCall& call) {
  std::string_view text = call.Text(0);
  const std::string_view delimiter = call.Text(1);
  const int64_t number = call.Long(2);
  if (number == 0) return call.Fail("parts count from 1");
  if (delimiter.empty()) return call.ReturnText(std::abs(number) == 1 ? text : "");
  int64_t before = number > 0 ? number - 1 : static_cast<int64_t>(CountParts(text, delimiter)) + 1 + number;
  for (size_t at = 0; before > 0 && (at = FindPart(text, delimiter)) != std::string_view::npos; --before)
    text.remove_prefix(at + delimiter.size());
  call.ReturnText(before == 0 ? text.substr(0, FindPart(text, delimiter)) : "");
}

// For work that lists a text's characters.
void RequireRoomForCharacters(std::string_view text) {
  constexpr size_t kBytesEach = 48;
  RequireMemory(text.size() * kBytesEach);
}

void Capitalize(NativeCall& call) {
  RequireRoomForCharacters(call.Text(0));
  const std::string lower = MapCase(call.Text(0), false);
  std::string out;
  for (const std::string_view character : Characters(lower)) {
    const auto code_point = static_cast<UChar32>(FirstCodePoint(character));
    AppendCodePoint(out, out.empty() || out.back() == ' ' ? u_totitle(code_point) : code_point);
  }
  call.ReturnText(out);
}

auto Substring(bool by_bytes) {
  return [=](NativeCall& call) {
    std::string_view text = call.Text(0);
    const int64_t position = call.Long(1);
    const int64_t size =
        position >= 0 ? 0 : static_cast<int64_t>(by_bytes ? text.size() : CountCodePoints(text));
    const int64_t start = position > 0 ? position - 1 : size + position;
    const auto first = [&](int64_t count) {
      count = std::max<int64_t>(count, 0);
      return by_bytes ? text.substr(0, count) : FirstCodePoints(text, count);
    };
    text.remove_prefix(first(start).size());
    call.ReturnText(first(call.Long(2) + std::min<int64_t>(start, 0)));
  };
}

// How many bytes come before the delimiter's occurrence of that number. They may overlap.
size_t BytesBefore(std::string_view text, std::string_view delimiter, int64_t number) {
  size_t at = FindPart(text, delimiter);
  for (; number > 1 && at != std::string_view::npos; --number) {
    Cancellation::Check();
    at = FindPart(text, delimiter, at + 1);
  }
  return std::min(at, text.size());
}

void SubstringIndex(NativeCall& call) {
  const std::string_view text = call.Text(0);
  const std::string_view delimiter = call.Text(1);
  const int64_t count = call.Long(2);
  if (count == 0 || delimiter.empty()) return call.ReturnText("");
  if (count > 0) return call.ReturnText(text.substr(0, BytesBefore(text, delimiter, count)));
  RequireMemory(text.size() + delimiter.size());
  const size_t after = BytesBefore(std::string(text.rbegin(), text.rend()),
                                   std::string(delimiter.rbegin(), delimiter.rend()), -count);
  call.ReturnText(text.substr(text.size() - after));
}

std::string Repeat(std::string_view text, int64_t times) {
  if (times <= 0 || text.empty()) return "";
  RequireRoomForValue(text.size() * times);
  std::string out;
  out.reserve(text.size() * times);
  while (times-- > 0) out += text;
  return out;
}

auto Pad(bool left) {
  return [=](NativeCall& call) {
    const int64_t length = std::max<int64_t>(call.Long(1), 0);
    const std::string text(FirstCodePoints(call.Text(0), length));
    const auto missing = length - static_cast<int64_t>(CountCodePoints(text));
    const int64_t times =
        missing / std::max<int64_t>(static_cast<int64_t>(CountCodePoints(call.Text(2))), 1) + 1;
    const std::string filler(FirstCodePoints(Repeat(call.Text(2), times), missing));
    call.ReturnText(left ? filler + text : text + filler);
  };
}

void ReplaceText(NativeCall& call) {
  const std::string_view text = call.Text(0);
  const std::string_view old_part = call.Text(1);
  const std::string_view new_part = call.Text(2);
  if (old_part.empty()) return call.ReturnText(text);
  const size_t count = CountParts(text, old_part);
  if (count == 0) return call.ReturnText(text);
  const size_t bytes = text.size() - count * old_part.size() + count * new_part.size();
  RequireRoomForValue(bytes);
  std::string out;
  out.reserve(bytes);
  size_t copied = 0;
  for (size_t at = 0; (at = FindPart(text, old_part, copied)) != std::string_view::npos;
       copied = at + old_part.size())
    out.append(text.substr(copied, at - copied)).append(new_part);
  call.ReturnText(out.append(text.substr(copied)));
}

// Only the last % is ever tried again. DuckDB tries them all, which takes a power of the text's length.
void Like(NativeCall& call) {
  std::string_view text = call.Text(0);
  std::string_view pattern = call.Text(1);
  const std::string_view escape = call.Text(2);
  if (CountCodePoints(escape) > 1) return call.Fail("an escape must be one character");
  const auto take = [](std::string_view& rest) {
    const std::string_view first = FirstCodePoints(rest, 1);
    rest.remove_prefix(first.size());
    return first;
  };
  std::optional<std::pair<std::string_view, std::string_view>> after_percent;
  while (!text.empty() || !pattern.empty()) {
    std::string_view wanted = take(pattern);
    const bool is_escaped = !wanted.empty() && wanted == escape;
    if (is_escaped && (wanted = take(pattern)).empty()) return call.Fail("the pattern ends with its escape");
    if (!is_escaped && wanted == "%") {
      after_percent = {text, pattern};
      continue;
    }
    if (text.empty()) return call.ReturnInteger(0);
    if (take(text) == wanted || (!is_escaped && wanted == "_")) continue;
    if (!after_percent) return call.ReturnInteger(0);
    Cancellation::Check();
    take(after_percent->first);
    std::tie(text, pattern) = *after_percent;
  }
  call.ReturnInteger(1);
}

void Reverse(NativeCall& call) {
  std::string out(call.Text(0));
  size_t end = out.size();
  for (std::string_view rest = call.Text(0); !rest.empty();) {
    const std::string_view character = FirstCodePoints(rest, 1);
    out.replace(end -= character.size(), character.size(), character);
    rest.remove_prefix(character.size());
  }
  call.ReturnText(out);
}

void Levenshtein(NativeCall& call) {
  RequireRoomForCharacters(
      std::max(call.Text(0), call.Text(1), [](auto a, auto b) { return a.size() < b.size(); }));
  call.ReturnInteger(EditDistance(call.Text(0), call.Text(1)));
}

void Mask(NativeCall& call) {
  RequireRoomForCharacters(call.Text(0));
  std::string out;
  for (const std::string_view character : Characters(call.Text(0))) {
    const int8_t category = u_charType(static_cast<UChar32>(FirstCodePoint(character)));
    const std::string_view replacement = call.Text(category == U_UPPERCASE_LETTER       ? 1
                                                   : category == U_LOWERCASE_LETTER     ? 2
                                                   : category == U_DECIMAL_DIGIT_NUMBER ? 3
                                                                                        : 4);
    if (replacement.size() > character.size()) RequireRoomForValue(out.size() + replacement.size());
    out += replacement.empty() ? character : replacement;
  }
  call.ReturnText(out);
}

std::optional<char> HexByte(std::string_view digits) {
  unsigned char byte = 0;
  const char* end = digits.data() + digits.size();
  return std::from_chars(digits.data(), end, byte, 16).ptr == end ? std::optional<char>(byte) : std::nullopt;
}

void Unhex(NativeCall& call) {
  const std::string digits = (call.Text(0).size() % 2 == 1 ? "0" : "") + std::string(call.Text(0));
  std::string bytes;
  for (size_t i = 0; i < digits.size(); i += 2) {
    const auto byte = HexByte(std::string_view(digits).substr(i, 2));
    if (!byte) return call.Fail(fmt::format("'{}' is not hexadecimal", Excerpt(call.Text(0))));
    bytes += *byte;
  }
  call.ReturnText(bytes);
}

// Like Java's MIME decoder, it needs no padding and steps over other characters.
void Unbase64(NativeCall& call) {
  constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t pending = 0;
  int bits = 0;
  for (const char c : call.Text(0)) {
    if (!kAlphabet.contains(c)) continue;
    pending = (pending << 6) | static_cast<uint32_t>(kAlphabet.find(c));
    bits += 6;
    if (bits >= 8) bytes += static_cast<char>(pending >> (bits -= 8));
  }
  bits == 6 ? call.Fail(fmt::format("'{}' is not base64", Excerpt(call.Text(0)))) : call.ReturnText(bytes);
}

void Base64Lines(NativeCall& call) {
  constexpr size_t kLine = 76;
  RequireRoomForValue(call.Text(0).size() / 3 * 4);
  const std::string encoded = Base64(call.Text(0));
  Strings lines;
  for (size_t at = 0; at < encoded.size(); at += kLine) lines.push_back(encoded.substr(at, kLine));
  call.ReturnText(Join(lines, "\r\n"));
}

void UrlDecode(NativeCall& call) {
  const std::string_view text = call.Text(0);
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = text[i] != '%'        ? text[i]
                      : i + 2 < text.size() ? HexByte(text.substr(i + 1, 2))
                                            : std::nullopt;
    if (!byte) return call.Fail(fmt::format("'{}' has a % without two hexadecimal digits", Excerpt(text)));
    out += text[i] == '+' ? ' ' : *byte;
    if (text[i] == '%') i += 2;
  }
  std::string valid;
  call.ReturnText(icu::UnicodeString::fromUTF8(out).toUTF8String(valid));
}

std::string Charset(const NativeCall& call) {
  const std::string name = Upper(call.Text(1));
  if (!std::ranges::contains(SplitList("US-ASCII,ISO-8859-1,UTF-8,UTF-16BE,UTF-16LE,UTF-16"), name)) {
    throw Error(kBadValue, "unknown character set '{}'", Excerpt(name))
        .Hint("Use US-ASCII, ISO-8859-1, UTF-8, UTF-16BE, UTF-16LE or UTF-16");
  }
  return name;
}

std::string EncodeAs(const icu::UnicodeString& text, const std::string& charset) {
  std::string bytes(text.extract(0, text.length(), nullptr, 0, charset.c_str()), '\0');
  text.extract(0, text.length(), bytes.data(), bytes.size(), charset.c_str());
  return bytes;
}

// ICU substitutes what it cannot convert, so both directions check by converting back.
void Encode(NativeCall& call) {
  const std::string charset = Charset(call);
  const std::string exact = charset == "UTF-16" ? "UTF-16BE" : charset;
  const auto text = icu::UnicodeString::fromUTF8(call.Text(0));
  const std::string bytes = EncodeAs(text, exact);
  if (icu::UnicodeString(bytes.data(), static_cast<int32_t>(bytes.size()), exact.c_str()) != text) {
    return call.Fail(fmt::format("'{}' cannot be written in {}", Excerpt(call.Text(0)), charset));
  }
  call.ReturnText(charset == exact || bytes.empty() ? bytes : "\xFE\xFF" + bytes);
}

void Decode(NativeCall& call) {
  std::string charset = Charset(call);
  std::string_view bytes = call.Text(0);
  if (charset == "UTF-16") {
    charset += bytes.starts_with("\xFF\xFE") ? "LE" : "BE";
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) bytes.remove_prefix(2);
  }
  const icu::UnicodeString text(bytes.data(), static_cast<int32_t>(bytes.size()), charset.c_str());
  if (EncodeAs(text, charset) != bytes)
    return call.Fail(fmt::format("the bytes are not {} text: '{}'", charset, Excerpt(bytes)));
  std::string out;
  call.ReturnText(text.toUTF8String(out));
}

}  // namespace

void AddTextNatives(NativeFunctions& functions) {
  functions.insert(
      functions.end(),
      {
          {"upper", {kText}, kText, [](NativeCall& call) { call.ReturnText(MapCase(call.Text(0), true)); }},
          {"lower", {kText}, kText, [](NativeCall& call) { call.ReturnText(MapCase(call.Text(0), false)); }},
          {"initcap", {kText}, kText, Capitalize},
          {"substring", {kText, kLong, kLong}, kText, Substring(false)},
          {"subbytes", {kBytes, kLong, kLong}, kBytes, Substring(true)},
          {"substring_index", {kText, kText, kLong}, kText, SubstringIndex},
          {"repeat",
           {kText, kLong},
           kText,
           [](NativeCall& call) { call.ReturnText(Repeat(call.Text(0), call.Long(1))); }},
          {"replace", {kText, kText, kText}, kText, ReplaceText},
          {"instr", {kText, kText}, kLong, Instr},
          {"split_part", {kText, kText, kLong}, kText, SplitPart},
          {"like", {kText, kText, kText}, Type::kBoolean, Like},
          {"reverse", {kText}, kText, Reverse},
          {"lpad", {kText, kLong, kText}, kText, Pad(true)},
          {"rpad", {kText, kLong, kText}, kText, Pad(false)},
          {"mask", {kText, kText, kText, kText, kText}, kText, Mask},
          {"levenshtein", {kText, kText}, kLong, Levenshtein},
          {"unhex", {kText}, kBytes, Unhex},
          {"base64", {kBytes}, kText, Base64Lines},
          {"unbase64", {kText}, kBytes, Unbase64},
          {"url_encode", {kText}, kText, [](NativeCall& call) { call.ReturnText(FormEncode(call.Text(0))); }},
          {"url_decode", {kText}, kText, UrlDecode},
          {"encode", {kText, kText}, kBytes, Encode},
          {"decode", {kBytes, kText}, kText, Decode},
      });
}

}  // namespace lakepipe::query

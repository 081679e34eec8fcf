#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Text is UTF-8 in a std::string. None of these keeps state.
namespace lakepipe {

using Strings = std::vector<std::string>;

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }
constexpr bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool IsUtf8Continuation(char c) { return (static_cast<unsigned char>(c) & 0xC0) == 0x80; }
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Case mapping here is ASCII only.
std::string Lower(std::string_view text);
std::string Upper(std::string_view text);
bool EqualsIgnoreCase(std::string_view a, std::string_view b);

// Drops spaces and control characters from both ends.
constexpr std::string_view Trim(std::string_view text) {
  while (!text.empty() && static_cast<unsigned char>(text.front()) <= ' ') text.remove_prefix(1);
  while (!text.empty() && static_cast<unsigned char>(text.back()) <= ' ') text.remove_suffix(1);
  return text;
}

// The trimmed, non-empty pieces.
Strings SplitList(std::string_view text, char separator = ',');
std::string Join(const Strings& parts, std::string_view separator = ", ");
std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to);

bool IsUtf8(std::string_view text);
size_t CountCodePoints(std::string_view text);
std::string_view FirstCodePoints(std::string_view text, size_t count);
std::vector<std::string_view> Characters(std::string_view text);
// A swap of two neighbours counts as one edit.
size_t EditDistance(std::string_view a, std::string_view b);
void AppendCodePoint(std::string& out, char32_t code_point);
// Decodes the first code point of valid, non-empty UTF-8.
char32_t FirstCodePoint(std::string_view text);

// Any bytes as short, valid UTF-8 on one line, for use in a message.
std::string Excerpt(std::string_view bytes, size_t max_bytes = 80);

std::string Base64(std::string_view bytes);
// Takes the URL alphabet too, with or without padding.
std::optional<std::string> FromBase64(std::string_view text);
// Escapes all but letters, digits and "-_.*" as %XX; a space becomes "+".
std::string FormEncode(std::string_view text);
// The same for a part of a URL's path, where a space is %20.
std::string PathEncode(std::string_view text);
// Undoes either.
std::string FormDecode(std::string_view text);
// As a JSON string, with its quotes.
std::string JsonQuote(std::string_view text);

// "Did you mean X?" for the candidate nearest to `word`, or `otherwise` when none is near.
std::string Suggest(std::string_view word, const Strings& candidates, std::string_view otherwise = "");

// Ignores case. "%" and "*" stand for any text, "_" for one character, and "|" separates patterns.
bool MatchesNamePattern(std::string_view name, std::string_view pattern);

}  // namespace lakepipe

#include "base/text.h"

#include <arrow/util/base64.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <utility>

#include "base/cancellation.h"

// Declared here because simdjson.h takes seconds to compile. It picks a vector kernel at run time.
namespace simdjson {
bool validate_utf8(const char* buffer, size_t length) noexcept;
}

namespace lakepipe {
namespace {

char LowerChar(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }

bool MatchesWildcards(std::string_view name, std::string_view pattern) {
  size_t n = 0;
  size_t p = 0;
  std::optional<std::pair<size_t, size_t>> retry;
  while (n < name.size()) {
    if (p < pattern.size() && (pattern[p] == '%' || pattern[p] == '*')) {
      retry = {n, ++p};
    } else if (p < pattern.size() && pattern[p] == '_') {
      n += FirstCodePoints(name.substr(n), 1).size();
      ++p;
    } else if (const size_t at = p + (pattern.substr(p).starts_with('\\') ? 1 : 0);
               at < pattern.size() && LowerChar(pattern[at]) == LowerChar(name[n])) {
      ++n;
      p = at + 1;
    } else if (retry) {
      n = ++retry->first;
      p = retry->second;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of("%*", p) == std::string_view::npos;
}

}  // namespace

std::string Lower(std::string_view text) {
  std::string out(text);
  std::ranges::transform(out, out.begin(), LowerChar);
  return out;
}

std::string Upper(std::string_view text) {
  std::string out(text);
  for (char& c : out) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 32) : c;
  return out;
}

bool EqualsIgnoreCase(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, LowerChar, LowerChar);
}

Strings SplitList(std::string_view text, char separator) {
  Strings parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (const auto part = Trim(text.substr(0, end)); !part.empty()) parts.emplace_back(part);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string Join(const Strings& parts, std::string_view separator) {
  std::string out;
  for (size_t i = 0; i < parts.size(); ++i) out.append(i == 0 ? "" : separator).append(parts[i]);
  return out;
}

std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to) {
  std::string out;
  for (size_t at = 0; (at = text.find(from)) != std::string_view::npos;
       text.remove_prefix(at + from.size())) {
    out.append(text.substr(0, at)).append(to);
  }
  return out.append(text);
}

bool IsUtf8(std::string_view text) { return simdjson::validate_utf8(text.data(), text.size()); }

size_t CountCodePoints(std::string_view text) {
  return text.size() - std::ranges::count_if(text, IsUtf8Continuation);
}

std::string_view FirstCodePoints(std::string_view text, size_t count) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (!IsUtf8Continuation(text[i]) && count-- == 0) return text.substr(0, i);
  }
  return text;
}

void AppendCodePoint(std::string& out, char32_t code_point) {
  if (code_point < 0x80) {
    out += static_cast<char>(code_point);
    return;
  }
  const int trailing = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xFF80 >> trailing) | (code_point >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i) out += static_cast<char>(0x80 | ((code_point >> (6 * i)) & 0x3F));
}

char32_t FirstCodePoint(std::string_view text) {
  const std::string_view bytes = FirstCodePoints(text, 1);
  char32_t code_point = static_cast<unsigned char>(bytes[0]);
  if (bytes.size() > 1) code_point &= 0x7FU >> bytes.size();
  for (const char c : bytes.substr(1)) code_point = (code_point << 6) | (c & 0x3F);
  return code_point;
}

std::string Excerpt(std::string_view bytes, size_t max_bytes) {
  std::string out;
  while (!bytes.empty() && out.size() < max_bytes) {
    const auto lead = static_cast<unsigned char>(bytes[0]);
    const std::string_view character = bytes.substr(0, lead < 0x80   ? 1
                                                       : lead < 0xE0 ? 2
                                                       : lead < 0xF0 ? 3
                                                                     : 4);
    const bool printable = lead >= ' ' && lead != 0x7F && IsUtf8(character);
    out += printable ? std::string(character) : fmt::format("\\x{:02X}", lead);
    bytes.remove_prefix(printable ? character.size() : 1);
  }
  return bytes.empty() ? out : out + "...";
}

std::string Base64(std::string_view bytes) { return arrow::util::base64_encode(bytes); }

std::optional<std::string> FromBase64(std::string_view text) {
  text = text.substr(0, text.find_last_not_of('=') + 1);
  if (text.size() % 4 == 1) return std::nullopt;
  std::string bytes;
  uint32_t bits = 0;
  for (size_t count = 0; const char c : text) {
    const int digit = IsDigit(c)             ? c - '0' + 52
                      : IsLetter(c)          ? (c >= 'a' ? c - 'a' + 26 : c - 'A')
                      : c == '+' || c == '-' ? 62
                      : c == '/' || c == '_' ? 63
                                             : -1;
    if (digit < 0) return std::nullopt;
    bits = bits << 6 | static_cast<uint32_t>(digit);
    if (++count % 4 != 1) bytes += static_cast<char>(bits >> (count * 6 % 8));
  }
  return bytes;
}

std::string FormEncode(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (IsLetter(c) || IsDigit(c) || std::string_view("-_.*").contains(c)) {
      out += c;
    } else {
      out += c == ' ' ? "+" : fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return out;
}

std::string PathEncode(std::string_view text) { return ReplaceAll(FormEncode(text), "+", "%20"); }

std::string FormDecode(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const char* digits = text.data() + i + 1;
    const bool escape = text[i] == '%' && i + 2 < text.size() &&
                        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    plain += escape ? static_cast<char>(byte) : text[i] == '+' ? ' ' : text[i];
    i += escape ? 2 : 0;
  }
  return plain;
}

std::string JsonQuote(std::string_view text) {
  constexpr std::string_view kSpecial = "\"\\\b\f\n\r\t";
  constexpr std::string_view kEscapes = "\"\\bfnrt";
  std::string out = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) >= ' ' && c != '"' && c != '\\') {
      out += c;
    } else if (const size_t at = kSpecial.find(c); at != std::string_view::npos) {
      out.append(1, '\\').append(1, kEscapes[at]);
    } else {
      out += fmt::format("\\u{:04X}", static_cast<int>(c));
    }
  }
  return out + '"';
}

std::vector<std::string_view> Characters(std::string_view text) {
  std::vector<std::string_view> characters;
  for (; !text.empty(); text.remove_prefix(characters.back().size()))
    characters.push_back(FirstCodePoints(text, 1));
  return characters;
}

size_t EditDistance(std::string_view a, std::string_view b) {
  const auto one = Characters(a);
  const auto other = Characters(b);
  std::vector<size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  std::vector<size_t> above;
  std::vector<size_t> two_above;
  for (size_t i = 1; i <= one.size(); ++i) {
    Cancellation::Check();
    two_above = std::exchange(above, row);
    row[0] = i;
    for (size_t j = 1; j < row.size(); ++j) {
      row[j] = std::min({above[j - 1] + (one[i - 1] == other[j - 1] ? 0 : 1), above[j] + 1, row[j - 1] + 1});
      const bool is_swap = i > 1 && j > 1 && one[i - 1] == other[j - 2] && one[i - 2] == other[j - 1];
      if (is_swap) row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

std::string Suggest(std::string_view word, const Strings& candidates, std::string_view otherwise) {
  word = word.substr(0, 256);
  const std::string* nearest = nullptr;
  // Two slips make any short word of another.
  const size_t own_length = word.size() - (word.rfind('.') + 1);
  size_t least = own_length / 3 + 1;
  for (const std::string& candidate : candidates) {
    if (const size_t distance = EditDistance(Lower(word), Lower(candidate));
        distance < least && word != candidate) {
      least = distance;
      nearest = &candidate;
    }
  }
  return nearest != nullptr ? fmt::format("Did you mean {}?", *nearest) : std::string(otherwise);
}

bool MatchesNamePattern(std::string_view name, std::string_view pattern) {
  return std::ranges::any_of(SplitList(pattern, '|'),
                             [&](const std::string& one) { return MatchesWildcards(name, one); });
}

}  // namespace lakepipe

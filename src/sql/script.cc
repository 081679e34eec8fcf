#include "sql/script.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/secrets.h"
#include "base/text.h"
#include "sql/lexer.h"

namespace lakepipe::sql {
namespace {

// Generous, to catch a misspelt key too.
bool MentionsSecret(std::string_view text) {
  static const Strings kWords = SplitList(
      "passw,pasw,pwd,secret,jaas,key.pem,keystore.key,private "
      "key,token,credential,api_key,api.key,auth.pass,user.info,authorization,header.");
  const std::string lower = Lower(text);
  return std::ranges::any_of(kWords, [&](const std::string& word) { return lower.contains(word); });
}

// Options come before a statement's query.
enum class Place { kAmongOptionsOrColumns, kBeforeOptions, kAmongOptions, kInQuery };

Place PlaceAfter(const Token& token, const Token& previous, Place place) {
  if (token.Is(";")) return Place::kAmongOptionsOrColumns;
  if (token.Is("select") || token.Is("where")) return Place::kInQuery;
  if (place == Place::kAmongOptionsOrColumns && token.Is("catalog") && !previous.Is(",") && !previous.Is("("))
    return Place::kBeforeOptions;
  return place == Place::kBeforeOptions && token.Is("(") ? Place::kAmongOptions : place;
}

// The tokens of the value whose key is at `key`, or none. A column or a JSON key may mention a password too,
// so only a key that looks like a setting's hides whatever follows; any other hides just a string.
std::pair<size_t, size_t> SecretAfter(const std::vector<Token>& tokens, size_t key, Place place) {
  const std::string name = Lower(tokens[key].text);
  const bool dotted = key > 0 && (tokens[key - 1].Is(".") || tokens[key - 1].Is("-")) && key > 1 &&
                      (tokens[key - 2].Is("auth") || tokens[key - 2].Is("rest"));
  bool setting = place == Place::kAmongOptions || name.contains("sasl") || name.contains("ssl.") ||
                 name.contains("auth.") || dotted;
  // A bare key can be several tokens, as in s3.secret-access-key.
  while (tokens[key + 1].span.begin == tokens[key].span.end && tokens[key].kind != Token::kString &&
         (tokens[key + 1].kind == Token::kWord || tokens[key + 1].kind == Token::kNumber ||
          tokens[key + 1].Is(".") || tokens[key + 1].Is("-")))
    ++key;
  setting |= place != Place::kInQuery && tokens[key + 1].Is("=");
  const bool paired = setting && tokens[key].kind == Token::kString && tokens[key + 1].Is(",");
  const size_t first = key + (paired || tokens[key + 1].Is("=") ? 2 : 1);
  if (!setting) return {first, first + (tokens[first].kind == Token::kString ? 1 : 0)};
  // It may be an expression, such as concat('a', 'b').
  size_t end = first;
  for (int depth = 0; tokens[end].kind != Token::kEnd; ++end) {
    const Token& next = tokens[end];
    const bool next_option =
        !paired && end > first && next.kind == Token::kWord && next.span.begin > tokens[end - 1].span.end;
    if (depth == 0 && (next.Is(",") || next.Is(")") || next.Is(";") || next_option)) break;
    depth += next.Is("(") ? 1 : next.Is(")") ? -1 : 0;
  }
  return {first, end};
}

// secret('name') hides nothing, and a definition that is shown with it can be run again.
bool NamesSecret(std::span<const Token> value) {
  if (value.size() == 1) return IsSecretReference(value[0].text);
  return value.size() == 4 && value[0].Is("secret") && value[1].Is("(") && value[2].kind == Token::kString;
}

}  // namespace

Script SplitScript(std::string_view text) {
  Script script;
  for (const Token& token : Tokenize(text)) {
    if (token.kind == Token::kEnd) break;
    if (token.Is(";")) {
      script.last_is_open = false;
      continue;
    }
    if (!std::exchange(script.last_is_open, true)) script.statements.push_back(token.span);
    script.statements.back().end = token.span.end;
  }
  return script;
}

std::string OnOneLine(std::string_view text) {
  std::string line;
  size_t end = 0;
  for (const Token& token : Tokenize(text)) {
    if (token.kind == Token::kEnd) break;
    if (std::exchange(end, token.span.end) < token.span.begin && !line.empty()) line += ' ';
    line += text.substr(token.span.begin, token.span.end - token.span.begin);
  }
  return line;
}

LineAndColumn Locate(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return {static_cast<int>(std::ranges::count(before, '\n')) + 1,
          static_cast<int>(CountCodePoints(before.substr(before.rfind('\n') + 1))) + 1};
}

bool IsSecretKey(std::string_view key) { return MentionsSecret(key); }

std::string ShownValue(std::string_view key, std::string_view value) {
  if (IsSecretReference(value)) return std::string(value);
  return std::string(MentionsSecret(key) ||
                             ((value.contains('=') || key == "client_configs") && MentionsSecret(value))
                         ? kMask
                         : value);
}

std::string MaskSecrets(std::string_view text) {
  if (!MentionsSecret(text)) return std::string(text);
  const std::vector<Token> tokens = Tokenize(text);
  std::string out;
  size_t copied = 0;
  const auto replace = [&](size_t begin, size_t end, std::string_view with) {
    out.append(text.substr(copied, begin - copied)).append(with);
    copied = end;
  };
  const std::string mask = fmt::format("'{}'", kMask);
  Place place = Place::kAmongOptionsOrColumns;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    place = PlaceAfter(token, tokens[i - (i > 0 ? 1 : 0)], place);
    // A setting that is commented out is still a secret.
    const size_t gap = i == 0 ? 0 : tokens[i - 1].span.end;
    if (token.span.begin > gap && MentionsSecret(text.substr(gap, token.span.begin - gap)))
      replace(gap, token.span.begin, fmt::format(" /* {} */ ", kMask));
    if (token.kind >= Token::kInvalid) {
      replace(token.span.begin, text.size(), mask);
      break;
    }
    const bool key_material = (token.Is("pem") || token.Is("key") || token.Is("pass") || token.Is("info")) &&
                              i > 0 && tokens[i - 1].Is(".");
    const bool header = place != Place::kInQuery && token.Is("header") && tokens[i + 1].Is(".");
    if (!MentionsSecret(token.text) && !key_material && !header) continue;
    if (token.kind == Token::kString && (token.text.contains('=') || token.text.contains("-----") ||
                                         (i > 1 && Lower(tokens[i - 2].text) == "client_configs"))) {
      replace(token.span.begin, token.span.end, mask);
    } else if (const auto [first, end] = SecretAfter(tokens, i, place);
               end > first && !NamesSecret(std::span(tokens).subspan(first, end - first))) {
      replace(tokens[first].span.begin, tokens[end - 1].span.end, mask);
      i = end - 1;
    }
  }
  return out.append(text.substr(copied));
}

}  // namespace lakepipe::sql

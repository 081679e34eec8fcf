#include "sql/secret_places.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <span>

#include "base/secrets/secrets.h"
#include "sql/lexer.h"
#include "sql/masking.h"

namespace lakepipe::sql {
namespace {

// The arguments before it are brokers, topics, bounds and formats.
constexpr size_t kFirstSettingsArgument = 10;

bool IsCall(const Expr& expr, std::string_view name) { return expr.kind == Expr::kCall && expr.text == name; }

bool IsSecretValue(const Expr& key, const Expr& value) {
  if (IsCall(value, "secret")) return false;
  // A key that is computed could be any.
  if (key.kind != Expr::kLiteral) return true;
  return value.kind == Expr::kLiteral ? IsSecret(key.text, value.text) : IsSecretKey(key.text);
}

// Settings that are not proper pairs will be refused, but are in the history all the same.
void AddSettings(std::span<const Expr> list, bool is_map, std::vector<Span>& secrets) {
  const bool paired = is_map && list.size() % 2 == 0;
  for (size_t i = 0; i < list.size(); ++i) {
    const Expr& item = list[i];
    const bool is_value = paired ? i % 2 == 1 : i > 0 && list[i - 1].kind == Expr::kLiteral;
    const bool holds_both = item.kind == Expr::kSubquery ||
                            (item.kind == Expr::kLiteral && (item.text == kMask || IsSecret("", item.text)));
    if (holds_both || (is_value && IsSecretValue(list[i - 1], item))) {
      secrets.push_back(item.span);
    } else {
      AddSettings(item.args, IsCall(item, "map"), secrets);
    }
  }
}

// Options come before a statement's query.
enum class Place { kAmongOptionsOrColumns, kBeforeOptions, kAmongOptions, kInQuery };

Place PlaceAfter(const Token& token, const Token& previous, Place place) {
  // The semicolon before the next statement may be what is missing.
  if (token.Is(";") || token.Is("create") || token.Is("alter") || token.Is("set"))
    return Place::kAmongOptionsOrColumns;
  if (token.Is("select") || token.Is("where")) return Place::kInQuery;
  if (place == Place::kInQuery && token.Is("(") && (previous.Is("with") || previous.Is("options")))
    return Place::kAmongOptionsOrColumns;
  if (place == Place::kAmongOptionsOrColumns && token.Is("catalog") && !previous.Is(",") && !previous.Is("("))
    return Place::kBeforeOptions;
  return place == Place::kBeforeOptions && token.Is("(") ? Place::kAmongOptions : place;
}

// Follows the parentheses of a call to read_kafka.
class KafkaCall {
 public:
  void Pass(const Token& token, const Token& previous) {
    if (token.Is("(") && (depth_ > 0 || (previous.kind == Token::kWord && previous.text.contains("kafka"))))
      ++depth_;
    if (token.Is(")") && depth_ > 0) --depth_;
    if (token.Is(";")) depth_ = 0;
  }
  bool in_settings() const { return depth_ > 1; }

 private:
  int depth_ = 0;
};

bool LooksLikeKafkaSetting(std::string_view text) {
  const std::string name = Lower(text);
  return name.contains("sasl") || name.contains("ssl.") || name.contains("auth.");
}

bool StartsSecretKey(const std::vector<Token>& tokens, size_t at, Place place) {
  const Token& token = tokens[at];
  const bool key_material = (token.Is("pem") || token.Is("key") || token.Is("pass") || token.Is("info")) &&
                            at > 0 && tokens[at - 1].Is(".");
  const bool header = place != Place::kInQuery && token.Is("header") && tokens[at + 1].Is(".");
  const bool of_azure = place != Place::kInQuery && token.Is("adls") && tokens[at + 1].Is(".");
  return MentionsSecret(token.text) || key_material || header || of_azure;
}

// A range of tokens.
struct Value {
  size_t first = 0;
  size_t end = 0;
  bool is_setting = false;
};

// A column or a JSON key may mention a password too, so only a key that looks like a setting's takes whatever
// follows; any other takes just a string.
Value ValueAfter(const std::vector<Token>& tokens, size_t key, Place place, bool in_settings) {
  const bool dotted = key > 1 && (tokens[key - 1].Is(".") || tokens[key - 1].Is("-")) &&
                      (tokens[key - 2].Is("auth") || tokens[key - 2].Is("rest"));
  bool setting =
      place == Place::kAmongOptions || in_settings || LooksLikeKafkaSetting(tokens[key].text) || dotted;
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
  return {first, end, true};
}

// secret('name') hides nothing, and a definition that is shown with it can be run again.
bool NamesSecret(std::span<const Token> value) {
  if (value.size() == 1) return IsSecretReference(value[0].text);
  return value.size() == 4 && value[0].Is("secret") && value[1].Is("(") && value[2].kind == Token::kString;
}

bool HoldsKeyAndValue(const std::vector<Token>& tokens, size_t at, Place place) {
  const Token& token = tokens[at];
  if (token.kind != Token::kString) return false;
  if (place == Place::kInQuery && !LooksLikeKafkaSetting(token.text) && !token.text.contains("-----"))
    return false;
  return IsSecret(at > 1 && Lower(tokens[at - 2].text) == "client_configs" ? "client_configs" : "",
                  token.text);
}

// A letter is missing, added or out of place. Such an option is refused, but is in the history all the same.
bool HasMistypedSecret(std::string_view lower) {
  constexpr std::array<std::string_view, 5> kWords = {"token", "secret", "password", "credential",
                                                      "credentials"};
  for (const auto letters :
       lower | std::views::chunk_by([](char a, char b) { return IsLetter(a) && IsLetter(b); })) {
    const std::string_view typed(letters);
    const auto is_meant = [&](std::string_view word) {
      if (typed.size() + 1 == word.size() || typed.size() == word.size() + 1)
        return EditDistance(typed, word) == 1;
      return typed[0] == word[0] && std::ranges::is_permutation(typed, word);
    };
    if (std::ranges::any_of(kWords, is_meant)) return true;
  }
  return false;
}

}  // namespace

bool MentionsSecret(std::string_view text) {
  static const Strings kWords = SplitList(
      "passw,passphrase,pasw,pwd,secret,jaas,key.pem,keystore.key,private "
      "key,token,credential,api_key,api.key,auth.pass,user.info,authorization,header.,"
      "count-key,count_key,account.key,accountkey,adls.con,adls.sas,sse.key");
  const std::string lower = Lower(text);
  return std::ranges::any_of(kWords, [&](const std::string& word) { return lower.contains(word); }) ||
         HasMistypedSecret(lower);
}

bool IsSecretKey(std::string_view key) {
  // These say where or how a secret is had.
  static const Strings kHarmless = SplitList(
      "token.endpoint.url,credentials.source,header.x-iceberg-access-delegation,header.content-type");
  const std::string lower = Lower(Trim(key));
  return MentionsSecret(lower) &&
         std::ranges::none_of(kHarmless, [&](const std::string& end) { return lower.ends_with(end); });
}

std::vector<Span> SecretsOfCall(const Expr& call) {
  constexpr size_t kMostTypos = 3;
  if (!call.text.contains("kafka") &&
      (call.args.size() <= kFirstSettingsArgument || EditDistance(call.text, "read_kafka") > kMostTypos))
    return {};
  std::vector<Span> secrets;
  const auto args = std::span(call.args);
  const size_t first = std::min(kFirstSettingsArgument, args.size());
  // With arguments left out, the map comes early.
  for (const Expr& arg : args.first(first)) {
    if (IsCall(arg, "map")) AddSettings(arg.args, true, secrets);
  }
  AddSettings(args.subspan(first), false, secrets);
  return secrets;
}

Guesses GuessSecrets(std::string_view text) {
  const std::vector<Token> tokens = Tokenize(text);
  Guesses guesses;
  Place place = Place::kAmongOptionsOrColumns;
  KafkaCall call;
  for (size_t i = 0; tokens[i].kind != Token::kEnd; ++i) {
    const Token& token = tokens[i];
    place = PlaceAfter(token, tokens[i - (i > 0 ? 1 : 0)], place);
    call.Pass(token, tokens[i - (i > 0 ? 1 : 0)]);
    if (token.is_unreadable()) {
      if (MentionsSecret(text)) guesses.whole.push_back({token.span.begin, text.size()});
      break;
    }
    if (HoldsKeyAndValue(tokens, i, place)) {
      guesses.whole.push_back(token.span);
      continue;
    }
    if (!StartsSecretKey(tokens, i, place)) continue;
    const auto [first, end, is_setting] = ValueAfter(tokens, i, place, call.in_settings());
    const auto value = std::span(tokens).subspan(first, end - first);
    if (value.empty() || NamesSecret(value)) continue;
    if (std::ranges::any_of(value, [](const Token& one) { return one.is_unreadable(); })) {
      guesses.whole.push_back({value.front().span.begin, text.size()});
      break;
    }
    const Span span{value.front().span.begin, value.back().span.end};
    if (!is_setting && place == Place::kInQuery) {
      guesses.lookalikes.push_back(span);
    } else {
      guesses.values.push_back(span);
      i = end - 1;
    }
  }
  return guesses;
}

}  // namespace lakepipe::sql

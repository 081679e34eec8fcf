#include "sql/masking.h"

#include <algorithm>

#include "base/secrets/secrets.h"
#include "sql/lexer.h"
#include "sql/script.h"
#include "sql/secret_places.h"

namespace lakepipe::sql {
namespace {

struct Replacement {
  Span span;
  std::string text;
};
using Replacements = std::vector<Replacement>;

std::string_view TextOf(std::string_view text, Span span) {
  return text.substr(span.begin, span.end - span.begin);
}

std::string QuotedMask() { return fmt::format("'{}'", kMask); }

bool HasLoginInUrl(std::string_view value) {
  const size_t scheme = value.find("://");
  if (scheme == std::string_view::npos) return false;
  const std::string_view rest = value.substr(scheme + 3);
  // Azure's shared access signature.
  if (rest.contains("?sig=") || rest.contains("&sig=")) return true;
  const size_t at = rest.find('@');
  return at != std::string_view::npos && rest.substr(0, at).contains(':');
}

// They are public, and their Base64 may spell any word.
std::string WithoutCertificates(std::string_view text) {
  std::string rest;
  while (true) {
    const size_t begin = text.find("-----BEGIN CERTIFICATE-----");
    const size_t end = text.find("-----END", begin);
    if (end == std::string_view::npos) return rest.append(text);
    rest.append(text.substr(0, begin));
    text.remove_prefix(end);
  }
}

// key=value,key=value. In a list that is known to be one, an entry may also have lost its equals sign.
bool ListsSecret(std::string_view list, bool is_known_list) {
  return std::ranges::any_of(SplitList(list), [&](std::string_view entry) {
    const size_t equals = entry.find('=');
    if (equals == std::string_view::npos) return is_known_list && MentionsSecret(entry);
    const std::string_view value = Trim(entry.substr(equals + 1));
    if (IsSecretReference(value)) return false;
    return IsSecretKey(entry.substr(0, equals)) || (value.contains('=') && MentionsSecret(value));
  });
}

bool MayHoldSecret(std::string_view text) {
  // A URL can hold a login, an escape can spell a key, and read_kafka can compute one.
  return MentionsSecret(text) || text.contains("sig=") || text.contains('@') || text.contains("\\u") ||
         Lower(text).contains("kafka");
}

std::optional<std::vector<Span>> ParsedSecrets(std::string_view statement) try {
  return ParseForSecrets(statement);
} catch (const Error&) {
  return std::nullopt;
}

Replacements SecretsOfStatement(std::string_view statement) {
  Replacements found;
  if (const auto parsed = ParsedSecrets(statement)) {
    for (const Span& span : *parsed) found.push_back({span, QuotedMask()});
    return found;
  }
  const Guesses guesses = GuessSecrets(statement);
  for (const Span& span : guesses.values) found.push_back({span, QuotedMask()});
  // No key would tell this mask from a string, so it goes without quotes and cannot parse.
  for (const Span& span : guesses.whole) found.push_back({span, std::string(kMask)});
  return found;
}

void Sort(Replacements& replacements) {
  std::ranges::stable_sort(replacements, {}, [](const Replacement& one) { return one.span.begin; });
}

Replacements SecretsOfScript(std::string_view script) {
  Replacements all;
  for (const Span& place : SplitScript(script).statements) {
    const std::string_view statement = TextOf(script, place);
    if (!MayHoldSecret(statement) && !statement.contains(kMask)) continue;
    for (Replacement& one : SecretsOfStatement(statement)) {
      one.span = {place.begin + one.span.begin, place.begin + one.span.end};
      // Past what cannot be read, a semicolon may be part of the secret.
      if (one.text == kMask && one.span.end == place.end && Tokenize(TextOf(script, one.span)).size() > 2)
        one.span.end = script.size();
      all.push_back(std::move(one));
    }
  }
  Sort(all);
  return all;
}

// A setting that is commented out is still a secret. Prose about tokens is none.
bool CommentHoldsSecret(std::string_view comment) {
  return Lower(comment).contains("passw") ||
         (MentionsSecret(comment) && comment.find_first_of("=:'\"") != std::string_view::npos);
}

void AddComments(std::string_view text, Replacements& replacements) {
  if (!MentionsSecret(text)) return;
  size_t gap = 0;
  for (const Token& token : Tokenize(text)) {
    if (token.span.begin > gap && CommentHoldsSecret(TextOf(text, {gap, token.span.begin})))
      replacements.push_back({{gap, token.span.begin}, fmt::format(" /* {} */ ", kMask)});
    gap = std::max(gap, token.span.end);
  }
}

std::string Apply(std::string_view text, Replacements replacements, size_t& offset) {
  AddComments(text, replacements);
  Sort(replacements);
  const size_t original = offset;
  std::string out;
  size_t copied = 0;
  for (const auto& [span, with] : replacements) {
    if (span.begin >= copied) {
      out.append(TextOf(text, {copied, span.begin}));
      if (original >= span.begin) offset = out.size();
      out.append(with);
    }
    copied = std::max(copied, span.end);
    if (original >= copied) offset = out.size() + original - copied;
  }
  return out.append(text.substr(copied));
}

}  // namespace

bool IsSecret(std::string_view key, std::string_view value) {
  if (value.empty() || IsSecretReference(value)) return false;
  if (IsSecretKey(key)) return true;
  if (EqualsIgnoreCase(key, "comment") || EqualsIgnoreCase(key, "query_tag")) return false;
  const std::string rest = WithoutCertificates(value);
  return HasLoginInUrl(rest) || (rest.contains("-----") && MentionsSecret(rest)) ||
         ListsSecret(rest, EqualsIgnoreCase(key, "client_configs"));
}

std::string ShownValue(std::string_view key, std::string_view value) {
  return std::string(IsSecret(key, value) ? kMask : value);
}

std::vector<Span> FindSecrets(std::string_view script) {
  std::vector<Span> spans;
  for (const Replacement& one : SecretsOfScript(script)) spans.push_back(one.span);
  return spans;
}

std::string MaskSecrets(std::string_view script, size_t& offset) {
  return MayHoldSecret(script) ? Apply(script, SecretsOfScript(script), offset) : std::string(script);
}

std::string MaskSecrets(std::string_view script) {
  size_t unused = 0;
  return MaskSecrets(script, unused);
}

std::string MaskSpans(std::string_view text, const std::vector<Span>& secrets) {
  Replacements replacements;
  for (const Span& span : secrets) replacements.push_back({span, QuotedMask()});
  size_t unused = 0;
  return Apply(text, std::move(replacements), unused);
}

std::optional<Span> FindMask(std::string_view script) {
  if (!script.contains(kMask)) return std::nullopt;
  // A mask that was guessed while the statement was broken is still there once it has been mended. Histories
  // that release 0.1.0 wrote have lookalikes masked too.
  const Guesses guesses = GuessSecrets(script);
  std::vector<Span> places = FindSecrets(script);
  places.insert(places.end(), guesses.values.begin(), guesses.values.end());
  places.insert(places.end(), guesses.lookalikes.begin(), guesses.lookalikes.end());
  for (const Token& token : Tokenize(script)) {
    const size_t at = token.span.begin;
    if (token.Is("*") && script.substr(at).starts_with(kMask)) return Span{at, at + kMask.size()};
    if (token.kind == Token::kString && token.text == kMask &&
        std::ranges::any_of(places, [&](const Span& place) { return place.begin <= at && at < place.end; }))
      return token.span;
  }
  return std::nullopt;
}

void RefuseMasked(std::string_view script) {
  if (const auto mask = FindMask(script)) {
    throw Error(kInvalid, "a value is still masked as {}", kMask)
        .Hint(
            "Fill in the real value, or name a secret with secret('name'). For six stars, write repeat('*', "
            "6)")
        .At(*mask);
  }
}

}  // namespace lakepipe::sql

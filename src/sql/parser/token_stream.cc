#include "sql/parser/token_stream.h"

#include "base/limits.h"
#include "base/numbers.h"
#include "sql/foreign_syntax.h"
#include "sql/secret_places.h"

namespace lakepipe::sql {

TokenStream::TokenStream(std::string_view text) : text_(text) {
  if (text.size() > limits::kStatementBytes) {
    throw Error(kLimitExceeded, "the statement is larger than {} MiB", limits::kStatementBytes / limits::kMiB)
        .Hint("Split it into several");
  }
  tokens_ = Tokenize(text);
  for (const Token& token : tokens_) {
    if (token.is_unreadable()) throw Error(kSyntax, "{}", token.text).At(token.span);
  }
  tokens_.back().span.begin = tokens_.back().span.end =
      tokens_.size() > 1 ? tokens_[tokens_.size() - 2].span.end : 0;
}

const Token& TokenStream::Take() {
  const Token& token = Peek();
  if (token.kind != Token::kEnd) ++at_;
  return token;
}

size_t TokenStream::MatchAt(size_t first, std::string_view phrase) const {
  for (size_t count = 0;; ++count) {
    const size_t space = phrase.find(' ');
    if (!tokens_[std::min(first + count, tokens_.size() - 1)].Is(phrase.substr(0, space))) return 0;
    if (space == std::string_view::npos) return count + 1;
    phrase.remove_prefix(space + 1);
  }
}

bool TokenStream::Accept(std::string_view phrase) {
  const size_t count = Match(phrase);
  at_ += count;
  return count > 0;
}

void TokenStream::Expect(std::string_view phrase) {
  if (!Accept(phrase))
    Fail(IsLetter(phrase[0]) ? Upper(phrase) : fmt::format("'{}'", phrase),
         {Upper(phrase.substr(0, phrase.find(' ')))});
}

void TokenStream::ExpectEnd() {
  bool separated = false;
  while (Accept(";")) separated = true;
  if (Peek().kind == Token::kEnd) return;
  if (separated)
    throw Error(kSyntax, "more than one statement").Hint("Send them one at a time").At(Peek().span);
  // A misspelt clause has been taken for an alias.
  if (alias_end_ == at_) {
    const Token& alias = tokens_[at_ - 1];
    if (const std::string hint = Suggest(alias.text, SplitList(clauses_after_alias_)); !hint.empty())
      throw Error(kSyntax, "'{}' starts no clause", Excerpt(TextOf(alias.span), 40))
          .Hint("{}", hint)
          .At(alias.span);
  }
  Fail("the end of the statement");
}

std::string TokenStream::ExpectNameAsWritten() {
  const Token& token = Peek();
  ExpectName();
  return token.kind == Token::kWord ? std::string(TextOf(token.span)) : token.text;
}

std::string CheckedName(std::string_view text) {
  if (text.empty() || text.size() > limits::kNameBytes || text.contains('\0'))
    throw Error(kSyntax, "a name has 1 to {} bytes, and no NUL", limits::kNameBytes);
  return Lower(text);
}

std::string TokenStream::ExpectName(std::string_view what) {
  if (!AtName()) Fail(what);
  const Token& token = Take();
  return Located(token.span, [&] { return CheckedName(token.text); });
}

Name TokenStream::ExpectQualifiedName() {
  const size_t begin = position();
  Strings parts{ExpectName()};
  while (Accept(".")) parts.push_back(ExpectName());
  return {std::move(parts), SpanFrom(begin)};
}

Name TokenStream::ExpectNameOrId() {
  if (Peek().kind != Token::kString || text_[position()] == '"') return ExpectQualifiedName();
  const Token& id = Take();
  return {{id.text}, id.span, true};
}

Strings TokenStream::ExpectNameList() {
  Expect("(");
  Strings names{ExpectName()};
  while (Accept(",")) names.push_back(ExpectName());
  Expect(")");
  return names;
}

std::string TokenStream::ExpectString() {
  if (Peek().kind != Token::kString) Fail("a string in quotes");
  return Take().text;
}

int64_t TokenStream::ExpectInteger(int64_t least, int64_t most, std::string_view what) {
  const auto value = Peek().kind == Token::kNumber ? ParseInteger(Peek().text) : std::nullopt;
  if (!value || *value < least || *value > most) {
    Fail(most >= INT32_MAX ? fmt::format("{} of at least {}", what, least)
                           : fmt::format("{} from {} to {}", what, least, most));
  }
  Take();
  return *value;
}

std::string TokenStream::MaskedTextOf(Span span) const {
  std::vector<Span> inside;
  for (const Span& secret : secrets_) {
    if (secret.begin >= span.begin && secret.end <= span.end)
      inside.push_back({secret.begin - span.begin, secret.end - span.begin});
  }
  return MaskSpans(TextOf(span), inside);
}

// The parser may have taken a phrase's words for names, and fail just after it. One word alone is as likely a
// name, so that counts only where the parser stopped.
void TokenStream::RefuseForeignPhrase() const {
  for (const std::string_view phrase : ForeignPhrases()) {
    const size_t words = std::ranges::count(phrase, ' ') + 1;
    const size_t reach = words == 1 ? 0 : phrase.ends_with('(') ? words + 1 : words;
    for (size_t first = at_ - std::min(at_, reach); first <= at_; ++first) {
      if (MatchAt(first, phrase) > 0)
        Located(tokens_[first].span, [&] { RefuseForeign(Foreign::kPhrase, phrase); });
    }
  }
}

void TokenStream::Fail(std::string_view expected, const Strings& near_misses) const {
  RefuseForeignPhrase();
  const Token& token = Peek();
  // Neither a string nor anything after a secret's key is repeated, since it could be a password.
  const Guesses before = GuessSecrets(text_.substr(0, token.span.end));
  const bool follows_secret = !before.values.empty() || !before.whole.empty();
  const std::string found = token.kind == Token::kEnd      ? "the end of the statement"
                            : token.kind == Token::kString ? "a string"
                            : follows_secret               ? "something else"
                                                           : "'" + Excerpt(TextOf(token.span), 40) + "'";
  Error error = Error(kSyntax, "expected {}, found {}", expected, found).At(token.span);
  if (token.kind == Token::kString && text_[token.span.begin] == '"') {
    throw std::move(error).Hint("Double quotes make a string; names go in backticks");
  }
  const bool is_legal = std::ranges::contains(near_misses, Upper(token.text));
  throw std::move(error).Hint(
      "{}", token.kind == Token::kWord && !is_legal ? Suggest(token.text, near_misses) : "");
}

void TokenStream::RequireDepth(int depth) const {
  if (depth <= limits::kSqlDepth) return;
  throw Error(kLimitExceeded, "the statement nests deeper than {} levels", limits::kSqlDepth)
      .Hint("Simplify it")
      .At(Peek().span);
}

TokenStream::Nesting::Nesting(TokenStream& tokens) : tokens_(tokens) { tokens.RequireDepth(++tokens.depth_); }

}  // namespace lakepipe::sql

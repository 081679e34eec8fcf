#pragma once

#include "sql/ast.h"
#include "sql/lexer.h"

namespace lakepipe::sql {

// The parser's position in a statement. A phrase is words and symbols separated by single spaces.
class TokenStream {
 public:
  explicit TokenStream(std::string_view text);

  const Token& Peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& Take();
  bool At(std::string_view phrase) const { return Match(phrase) > 0; }
  bool Accept(std::string_view phrase);
  void Expect(std::string_view phrase);
  void ExpectEnd();

  bool AtName(size_t ahead = 0) const {
    return Peek(ahead).kind == Token::kWord || Peek(ahead).kind == Token::kQuotedName;
  }
  std::string ExpectName(std::string_view what = "a name");
  // For the next name, which is an alias without AS, where one of these clauses could have begun.
  void NoteBareAlias(std::string_view clauses) {
    alias_end_ = at_ + 1;
    clauses_after_alias_ = clauses;
  }
  // Keeps the letter case.
  std::string ExpectNameAsWritten();
  Name ExpectQualifiedName();
  Name ExpectNameOrId();
  // (a, b, c)
  Strings ExpectNameList();
  std::string ExpectString();
  int64_t ExpectInteger(int64_t least, int64_t most, std::string_view what);

  size_t position() const { return Peek().span.begin; }
  // From `begin` to the end of the last token taken.
  Span SpanFrom(size_t begin) const { return {begin, at_ > 0 ? tokens_[at_ - 1].span.end : begin}; }
  std::string_view TextOf(Span span) const { return text_.substr(span.begin, span.end - span.begin); }

  // The values that have been read in a secret's place.
  const std::vector<Span>& secrets() const { return secrets_; }
  void NoteSecret(Span span) { secrets_.push_back(span); }
  std::string MaskedTextOf(Span span) const;

  [[noreturn]] void Fail(std::string_view expected, const Strings& near_misses = {}) const;

  // Counts one level of recursion for as long as it lives.
  class Nesting {
   public:
    explicit Nesting(TokenStream& tokens);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --tokens_.depth_; }

   private:
    TokenStream& tokens_;
  };
  void RequireDepth(int depth) const;

 private:
  size_t Match(std::string_view phrase) const { return MatchAt(at_, phrase); }
  size_t MatchAt(size_t first, std::string_view phrase) const;
  void RefuseForeignPhrase() const;

  std::string_view text_;
  std::vector<Token> tokens_;
  std::vector<Span> secrets_;
  size_t at_ = 0;
  int depth_ = 0;
  size_t alias_end_ = SIZE_MAX;
  std::string_view clauses_after_alias_;
};

Type ReadType(TokenStream& tokens);
// name [:] type, ...
Type ReadFields(TokenStream& tokens);
// What follows the word INTERVAL.
Expr ReadInterval(TokenStream& tokens);
Expr ReadExpression(TokenStream& tokens);
std::vector<SortKey> ReadSortKeys(TokenStream& tokens);
bool AtQuery(const TokenStream& tokens, size_t ahead = 0);
QueryPointer ReadQuery(TokenStream& tokens);
// A WITH clause, if there is one.
std::vector<TableRef> ReadCommonTables(TokenStream& tokens);
// A table, a subquery or VALUES, with its alias.
TableRef ReadTable(TokenStream& tokens);
Option ReadOption(TokenStream& tokens);
// (key = value, ...)
void ReadOptionList(TokenStream& tokens, Options& options);
// From SHOW or DESC up to any LIKE, inclusive.
Show ReadShow(TokenStream& tokens);

}  // namespace lakepipe::sql

#pragma once

#include <string>
#include <vector>

#include "base/error.h"

// Splits SQL into tokens, each with its place in the text.
namespace lakepipe::sql {

struct Token {
  enum Kind { kEnd, kWord, kQuotedName, kString, kBinary, kNumber, kSymbol, kInvalid, kUnclosed };
  Kind kind = kEnd;
  // A word in lower case; a literal's or quoted name's content; for kInvalid and kUnclosed, the problem.
  std::string text;
  Span span;

  bool is_unreadable() const { return kind == kInvalid || kind == kUnclosed; }
  bool Is(std::string_view spelling) const { return (kind == kWord || kind == kSymbol) && text == spelling; }
};

// Never fails: what cannot be read becomes a token that says so. The last token is kEnd.
std::vector<Token> Tokenize(std::string_view text);

size_t CountTokens(std::string_view text);

// Whether a word in lower case ends an expression, and so cannot be an alias without AS.
bool IsReserved(std::string_view word);

}  // namespace lakepipe::sql

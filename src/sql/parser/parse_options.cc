#include "base/secrets/secrets.h"
#include "sql/masking.h"
#include "sql/parser/token_stream.h"

namespace lakepipe::sql {
namespace {

std::string OptionValue(TokenStream& tokens) {
  if (tokens.Accept("[")) {
    Strings values{tokens.ExpectString()};
    while (tokens.Accept(",")) values.push_back(tokens.ExpectString());
    tokens.Expect("]");
    return Join(values, ",");
  }
  if (tokens.Peek().kind == Token::kString) return tokens.Take().text;
  if (tokens.Peek(1).Is("(") && tokens.Accept("secret")) {
    tokens.Expect("(");
    const Span span = tokens.Peek().span;
    const std::string name = tokens.ExpectString();
    tokens.Expect(")");
    return Located(span, [&] { return SecretReference(name); });
  }
  if (const Token::Kind next = tokens.Peek(1).kind;
      (next == Token::kString || next == Token::kNumber) && tokens.Accept("interval")) {
    const std::string amount = tokens.Take().text;
    return tokens.Peek().kind == Token::kWord ? amount + " " + tokens.Take().text : amount;
  }
  // Bare values such as 10, -1, true and Asia/Shanghai: tokens that touch.
  const size_t begin = tokens.position();
  const auto at_part = [&] { return tokens.AtName() || tokens.Peek().kind == Token::kNumber; };
  if (!at_part() && !tokens.At("-") && !tokens.At("+")) tokens.Fail("a value");
  const Token& first = tokens.Take();
  if (first.kind == Token::kQuotedName) return first.text;
  while (tokens.position() == tokens.SpanFrom(begin).end &&
         (at_part() || tokens.At("/") || tokens.At(":") || tokens.At(".")))
    tokens.Take();
  return std::string(tokens.TextOf(tokens.SpanFrom(begin)));
}

}  // namespace

Option ReadOption(TokenStream& tokens) {
  const size_t begin = tokens.position();
  Option option;
  option.key = tokens.Peek().kind == Token::kString ? tokens.Take().text
                                                    : Join(tokens.ExpectQualifiedName().parts, ".");
  // Such as s3.access-key-id.
  while (tokens.position() == tokens.SpanFrom(begin).end && tokens.AtName(1) && tokens.Accept("-"))
    option.key += "-" + Join(tokens.ExpectQualifiedName().parts, ".");
  option.span = tokens.SpanFrom(begin);
  tokens.Accept("=");
  const size_t value_begin = tokens.position();
  option.value = OptionValue(tokens);
  if (IsSecret(option.key, option.value) || option.value == kMask)
    tokens.NoteSecret(tokens.SpanFrom(value_begin));
  if (IsSecret("", option.key) || option.key == kMask) tokens.NoteSecret(option.span);
  return option;
}

void ReadOptionList(TokenStream& tokens, Options& options) {
  tokens.Expect("(");
  for (bool more = true; more && !tokens.At(")"); more = tokens.Accept(","))
    options.push_back(ReadOption(tokens));
  tokens.Expect(")");
}

}  // namespace lakepipe::sql
